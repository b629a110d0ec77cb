package usertype

import (
	"regexp"
	"slices"
	"strings"
)

// A Name is a type's name as the catalog spells it. Without a Schema, the search
// path decides.
type Name struct{ Schema, Type string }

type named struct {
	Name
	entry Entry
}

const identifier = `("(?:[^"\x00]|"")+"|[A-Za-z_[:^ascii:]][A-Za-z0-9_$[:^ascii:]]*)`

var namePattern = regexp.MustCompile(`^\s*(?:` + identifier + `\s*\.\s*)?` + identifier + `\s*$`)

// ParseName reads a name as SQL does.
func ParseName(text string) (name Name, ok bool) {
	parts := namePattern.FindStringSubmatch(text)
	if parts == nil {
		return Name{}, false
	}
	return Name{Schema: unquote(parts[1]), Type: unquote(parts[2])}, true
}

func unquote(word string) string {
	if strings.HasPrefix(word, `"`) {
		return strings.ReplaceAll(word[1:len(word)-1], `""`, `"`)
	}
	folded := []byte(word)
	for i, b := range folded {
		if 'A' <= b && b <= 'Z' { // the server leaves other letters alone
			folded[i] += 'a' - 'A'
		}
	}
	return string(folded)
}

// SetName adds or replaces the entry of whichever type has this name.
func (r *Registry) SetName(name Name, entry Entry) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var next []named
	if current := r.names.Load(); current != nil {
		next = slices.DeleteFunc(slices.Clone(*current), func(n named) bool { return n.Name == name })
	}
	next = append(next, named{name, entry})
	r.names.Store(&next)
}

// lastLookup describes the last time that the server was asked for the names' OIDs.
type lastLookup struct {
	asked   *[]named
	at      Version
	missing bool         // no type had one of the names
	checked map[OID]bool // types that existed then, so the answer holds for them
}

// A Version dates an answer of the server's. Its counters only grow.
type Version struct {
	Definitions uint64 // with each command of the session that may create or alter a type
	Generation  uint64 // also when the search path or the role may have changed
	Group       uint64 // with each sync group
}

// HasNames reports whether any codec is registered by name.
func (c *Catalog) HasNames() bool { return c.shared != nil && c.shared.names.Load() != nil }

// NamesStale reports whether to ask for the names' OIDs before a statement runs.
// If it has been described before, uses are its types that are not built in.
func (c *Catalog) NamesStale(now Version, described bool, uses []OID) bool {
	last := &c.names
	switch {
	case last.asked != c.shared.names.Load(), last.at.Definitions != now.Definitions:
		return true
	case !described: // another session may have created what was missing
		return last.at.Generation != now.Generation || last.missing && last.at.Group != now.Group
	}
	return slices.ContainsFunc(uses, func(oid OID) bool { return !last.checked[oid] || last.at.Generation != now.Generation })
}

// A NameLookup collects the OIDs of the registered names.
type NameLookup struct {
	catalog *Catalog
	asked   *[]named
	found   int
}

// LookUpNames starts a look-up. HasNames must be true.
func (c *Catalog) LookUpNames() *NameLookup {
	return &NameLookup{catalog: c, asked: c.shared.names.Load()}
}

// Names lists what is asked for.
func (q *NameLookup) Names() []Name {
	names := make([]Name, len(*q.asked))
	for i, n := range *q.asked {
		names[i] = n.Name
	}
	return names
}

// Answer records the OIDs of name i and of its array type. 0 means that there is no such type.
// An OID that the name had earlier keeps its codec, as rows of that type may still be unread.
func (q *NameLookup) Answer(i int, oid, array OID) {
	if i < 0 || i >= len(*q.asked) || oid == 0 {
		return
	}
	if q.found++; oid < FirstOID {
		return
	}
	entry := (*q.asked)[i].entry
	entry.Name = (*q.asked)[i].Type
	q.catalog.view.Set(oid, entry)
	if array >= FirstOID {
		q.catalog.view.Set(array, Entry{Elem: oid, Name: entry.Name + "[]"})
	}
}

// Close records that the server has answered or refused. The types in uses existed before
// it was asked, so meeting them again is no reason for another look-up.
func (q *NameLookup) Close(now Version, refused bool, uses []OID) {
	last := &q.catalog.names
	last.asked, last.at, last.missing = q.asked, now, !refused && q.found < len(*q.asked)
	if last.checked == nil || len(last.checked) >= maxTypes {
		last.checked = map[OID]bool{}
	}
	for _, oid := range uses {
		last.checked[oid] = true
	}
}
