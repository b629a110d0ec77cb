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

// nameState describes the last time that the server was asked for the names' OIDs.
type nameState struct {
	asked   *[]named
	at      Moment
	missing bool         // some name was of no type
	met     map[OID]bool // the types that are known to have existed by then
}

// A Moment is a point in the life of a session, in counters that only grow.
type Moment struct {
	Definitions uint64 // with each command of the session that may create or alter a type
	Generation  uint64 // also when the search path or the role may have changed
	Group       uint64 // with each sync group
}

// HasNames reports whether any codec is registered by name.
func (l *Learnt) HasNames() bool { return l.shared != nil && l.shared.names.Load() != nil }

// NamesInDoubt reports whether to ask for the names' OIDs before a statement runs.
// If it has been described before, uses are its types that are not built in.
func (l *Learnt) NamesInDoubt(now Moment, described bool, uses []OID) bool {
	last := &l.names
	switch {
	case last.asked != l.shared.names.Load(), last.at.Definitions != now.Definitions:
		return true
	case !described: // another session may have created what was missing
		return last.at.Generation != now.Generation || last.missing && last.at.Group != now.Group
	}
	return slices.ContainsFunc(uses, func(oid OID) bool { return !last.met[oid] || last.at.Generation != now.Generation })
}

// A NameQuestion asks for the OIDs of the registered names.
type NameQuestion struct {
	learnt *Learnt
	asked  *[]named
	found  int
}

// AskNames returns the question to ask, if HasNames.
func (l *Learnt) AskNames() *NameQuestion {
	return &NameQuestion{learnt: l, asked: l.shared.names.Load()}
}

// Names lists what is asked for.
func (q *NameQuestion) Names() []Name {
	names := make([]Name, len(*q.asked))
	for i, n := range *q.asked {
		names[i] = n.Name
	}
	return names
}

// Answer gives the OIDs of name i and of its array type, or 0 for one that there is not.
// Those that the name had before keep their codec, as rows of them may still be unread.
func (q *NameQuestion) Answer(i int, oid, array OID) {
	if i < 0 || i >= len(*q.asked) || oid == 0 {
		return
	}
	if q.found++; oid < FirstOID {
		return
	}
	q.learnt.view.Set(oid, (*q.asked)[i].entry)
	if array >= FirstOID {
		q.learnt.view.Set(array, Entry{Elem: oid})
	}
}

// Close records that the server has answered, or has refused to, after the types in
// uses had come to exist.
func (q *NameQuestion) Close(now Moment, refused bool, uses []OID) {
	last := &q.learnt.names
	last.asked, last.at, last.missing = q.asked, now, !refused && q.found < len(*q.asked)
	if last.met == nil || len(last.met) >= maxTypes {
		last.met = map[OID]bool{}
	}
	for _, oid := range uses {
		last.met[oid] = true
	}
}
