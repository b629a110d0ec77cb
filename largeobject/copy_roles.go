package largeobject

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/pqwire/pqwire/conn"
)

// targetRoles is what a copy has to know of the roles on its target.
type targetRoles struct {
	user    string // who makes the objects
	setting string // the value of "role" that gives that user

	// defaultGrantees have privileges on each new object, by ALTER DEFAULT PRIVILEGES.
	// It is nil if there is no such rule.
	defaultGrantees []string
}

// usedRolesSQL counts the objects for each role, and each part that it plays in them.
const usedRolesSQL = `SELECT part, COALESCE(pg_catalog.pg_get_userbyid(role), ''), pg_catalog.count(*) FROM %s, LATERAL (
	SELECT 'owner', m.lomowner
	UNION ALL
	SELECT named.* FROM pg_catalog.aclexplode(m.lomacl), LATERAL (VALUES ('grantee', grantee), ('grantor', grantor)) named(part, role)
	WHERE role <> 0::pg_catalog.oid AND role <> m.lomowner
) used(part, role) GROUP BY part, role`

const ownRolesSQL = `SELECT current_user, pg_catalog.current_setting('role'), (
	SELECT ARRAY(SELECT DISTINCT pg_catalog.pg_get_userbyid(grantee)::text FROM pg_catalog.aclexplode(defaclacl) WHERE grantee <> 0::pg_catalog.oid)
	FROM pg_catalog.pg_default_acl WHERE defaclobjtype = 'L' AND pg_catalog.pg_get_userbyid(defaclrole) = current_user)`

const unfitRolesSQL = `SELECT wanted, r.oid IS NULL
FROM (SELECT DISTINCT pg_catalog.unnest(pg_catalog.array_cat($1::text[], $2::text[]))) w(wanted) LEFT JOIN pg_catalog.pg_roles r ON rolname::text = wanted
WHERE r.oid IS NULL OR wanted = ANY($1) AND NOT pg_catalog.pg_has_role(r.oid,
	CASE WHEN pg_catalog.current_setting('server_version_num')::int < 160000 THEN 'MEMBER' ELSE 'SET' END)
ORDER BY 1`

// checkRoles makes sure that the target has each role that the copy will name, and
// counts the objects.
func checkRoles(ctx context.Context, pair CopyJob, options *CopyOptions) (roles targetRoles, objects int64, err error) {
	var (
		actors, grantees []string // an actor is a role that the target's user has to become
		part, name       string
		count            int64
	)
	sql := fmt.Sprintf(usedRolesSQL, options.Selection.catalogRows())
	err = eachRow(ctx, pair.Source, sql, options.Selection.Args, []any{&part, &name, &count}, func() bool {
		if part == "owner" {
			objects += count
		}
		switch {
		case name == "": // the owner of a missing object
		case !options.NoOwners && (part == "owner" || part == "grantor" && !options.NoGrants):
			actors = append(actors, name)
		case !options.NoGrants && part == "grantee":
			grantees = append(grantees, name)
		}
		return true
	})
	if err != nil {
		return roles, 0, fmt.Errorf("on the source: %w", err)
	}
	if err := scanRow(ctx, pair.Target, ownRolesSQL, &roles.user, &roles.setting, &roles.defaultGrantees); err != nil {
		return roles, 0, fmt.Errorf("on the target: %w", err)
	}
	return roles, objects, requireRoles(ctx, pair.Target, roles.user, actors, grantees)
}

func requireRoles(ctx context.Context, target *conn.Conn, user string, actors, grantees []string) error {
	var (
		missing, barred []string
		name            string
		isMissing       bool
	)
	err := eachRow(ctx, target, unfitRolesSQL, []any{actors, grantees}, []any{&name, &isMissing}, func() bool {
		if isMissing {
			missing = append(missing, name)
		} else {
			barred = append(barred, name)
		}
		return true
	})
	if err != nil {
		return fmt.Errorf("on the target: %w", err)
	}
	var problems []error
	if missing != nil {
		problems = append(problems, fmt.Errorf("the target has no role %s: create it, or leave out owners and grants", listRoles(missing)))
	}
	if barred != nil {
		problems = append(problems, fmt.Errorf("on the target, %q may not give objects to role %s: make it a member, or leave out owners", user, listRoles(barred)))
	}
	return errors.Join(problems...)
}

func listRoles(names []string) string {
	const most = 20
	quoted := make([]string, min(len(names), most))
	for i := range quoted {
		quoted[i] = fmt.Sprintf("%q", names[i])
	}
	if len(names) > most {
		quoted = append(quoted, fmt.Sprint("nor ", len(names)-most, " more"))
	}
	return strings.Join(quoted, ", ")
}
