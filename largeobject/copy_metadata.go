package largeobject

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/pqwire/pqwire/conn"
)

// ownersGrants are the privileges of an object whose Grants are nil.
func ownersGrants(owner string) []Grant {
	return []Grant{{owner, "SELECT", false, owner}, {owner, "UPDATE", false, owner}}
}

// grantsUnder returns the object's grants as they are if this role owns it. If that is
// the result of NoOwners, the role has made all the grants too.
func grantsUnder(owner string, object Info, options *CopyOptions) []Grant {
	if object.Grants == nil {
		return ownersGrants(owner)
	}
	grants := slices.Clone(object.Grants)
	for i := range grants {
		if options.NoOwners {
			grants[i].Grantor = owner
		}
		if grants[i].Grantee == object.Owner {
			grants[i].Grantee = owner
		}
	}
	return grants
}

// A right is a Grant, whoever made it.
type right struct{ grantee, privilege string }

// rights maps each right to whether it can be passed on.
func rights(grants []Grant) map[right]bool {
	all := map[right]bool{}
	for _, g := range grants {
		r := right{g.Grantee, g.Privilege}
		all[r] = all[r] || g.Grantable
	}
	return all
}

// metadataDifference says how held differs from object, in what the options copy.
func metadataDifference(options *CopyOptions, object, held Info) string {
	switch {
	case !options.NoOwners && held.Owner != object.Owner:
		return "another owner"
	case !options.NoComments && held.Comment != object.Comment:
		return "another comment"
	case options.NoGrants, held.Grants == nil && object.Grants == nil:
		return ""
	case !maps.Equal(rights(grantsUnder(held.Owner, object, options)), rights(grantsUnder(held.Owner, held, options))):
		return "other grants"
	}
	return ""
}

// metadataScript gives objects that were just made their comments, owners and grants.
func metadataScript(options *CopyOptions, roles targetRoles, objects []Info) string {
	s := script{roles: roles, current: roles.user}
	type group struct {
		owner  string
		grants []Grant
		oids   []string
	}
	var groups []*group // objects with the same grants share their statements
	byGrants := map[string]*group{}
	for _, object := range objects {
		if !options.NoComments && object.Comment != "" {
			s.add("COMMENT ON LARGE OBJECT %d IS %s", object.OID, conn.QuoteLiteral(object.Comment))
		}
		owner := roles.user
		if !options.NoOwners && object.Owner != owner {
			owner = object.Owner
			s.add("ALTER LARGE OBJECT %d OWNER TO %s", object.OID, conn.QuoteIdentifier(owner))
		}
		if options.NoGrants || object.Grants == nil && roles.defaultGrantees == nil {
			continue
		}
		grants := grantsUnder(owner, object, options)
		key := fmt.Sprintf("%q %#v", owner, grants)
		if byGrants[key] == nil {
			byGrants[key] = &group{owner: owner, grants: grants}
			groups = append(groups, byGrants[key])
		}
		byGrants[key].oids = append(byGrants[key].oids, strconv.FormatUint(uint64(object.OID), 10))
	}
	for _, g := range groups {
		s.setGrants(strings.Join(g.oids, ", "), g.owner, g.grants)
	}
	s.become(roles.user)
	return s.text.String()
}

// A script is statements for the target, and the role that the next will run as.
type script struct {
	text    strings.Builder
	roles   targetRoles
	current string
}

func (s *script) add(format string, args ...any) { fmt.Fprintf(&s.text, format+";\n", args...) }

// become changes role, which is the only way to record another as the grantor.
func (s *script) become(role string) {
	if role == s.current {
		return
	}
	if s.current = role; role == s.roles.user {
		role = s.roles.setting
	}
	s.add("SET LOCAL ROLE %s", conn.QuoteIdentifier(role))
}

func (s *script) setGrants(oids, owner string, grants []Grant) {
	if own := ownersGrants(owner); s.roles.defaultGrantees == nil && len(grants) > len(own) && slices.Equal(grants[:len(own)], own) {
		grants = grants[len(own):]
	} else {
		holders := []string{"PUBLIC", conn.QuoteIdentifier(owner)}
		for _, role := range s.roles.defaultGrantees {
			holders = append(holders, conn.QuoteIdentifier(role))
		}
		s.become(owner)
		s.add("REVOKE ALL ON LARGE OBJECT %s FROM %s", oids, strings.Join(holders, ", "))
	}
	for _, g := range inGrantingOrder(owner, grants) {
		grantee, option := "PUBLIC", ""
		if g.Grantee != "" {
			grantee = conn.QuoteIdentifier(g.Grantee)
		}
		if g.Grantable {
			option = " WITH GRANT OPTION"
		}
		s.become(g.Grantor)
		// The privilege is the other server's text, and the grammar takes it as a name.
		s.add("GRANT %s ON LARGE OBJECT %s TO %s%s", conn.QuoteIdentifier(strings.ToLower(g.Privilege)), oids, grantee, option)
	}
}

// inGrantingOrder puts each grant behind the one that lets its grantor make it, and
// otherwise keeps the order.
func inGrantingOrder(owner string, grants []Grant) (ordered []Grant) {
	mayGrant := map[right]bool{}
	for len(grants) > 0 {
		var later []Grant
		for _, g := range grants {
			if g.Grantor != owner && !mayGrant[right{g.Grantor, g.Privilege}] {
				later = append(later, g)
				continue
			}
			if ordered = append(ordered, g); g.Grantable {
				mayGrant[right{g.Grantee, g.Privilege}] = true
			}
		}
		if len(later) == len(grants) { // their grantors have the option through membership
			return append(ordered, later...)
		}
		grants = later
	}
	return ordered
}
