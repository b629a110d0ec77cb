package usertype

import (
	"maps"
	"sync"
	"sync/atomic"
)

// An OID identifies a type in one database.
type OID = uint32

// FirstOID is where the types that initdb did not hard-wire begin.
const FirstOID = 10000

// Codec is types.Codec.
type Codec interface {
	Encode(dst []byte, v any) ([]byte, error)
	Decode(text []byte, dest any) error
}

// BinaryCodec is types.BinaryCodec.
type BinaryCodec interface {
	Codec
	EncodeBinary(dst []byte, v any) ([]byte, error)
	DecodeBinary(src []byte, dest any) error
	BinaryToText(dst, src []byte) ([]byte, error)
}

// An Entry is what has been registered for a type.
type Entry struct {
	Codec  Codec
	Binary BinaryCodec // the same codec, if it is one
	Elem   OID         // of an array type
}

// EntryFor returns the entry of a type that has this codec.
func EntryFor(codec Codec) Entry {
	binary, _ := codec.(BinaryCodec)
	return Entry{Codec: codec, Binary: binary}
}

// A Registry is an application's, which types.Registry is defined as, or a
// connection's view of one.
type Registry struct {
	mu      sync.Mutex                    // serialises writers
	entries atomic.Pointer[map[OID]Entry] // replaced, never changed
	names   atomic.Pointer[[]named]       // likewise

	learnt *Learnt // nil in an application's
}

// Set adds or replaces an entry.
func (r *Registry) Set(oid OID, entry Entry) {
	r.mu.Lock()
	defer r.mu.Unlock()
	next := map[OID]Entry{}
	if current := r.entries.Load(); current != nil {
		maps.Copy(next, *current)
	}
	next[oid] = entry
	r.entries.Store(&next)
}

// Lookup returns a type's entry, which is zero if it has none. r may be nil.
func (r *Registry) Lookup(oid OID) Entry {
	if r == nil {
		return Entry{}
	}
	if r.learnt != nil {
		if entry, ok := r.learnt.shared.own(oid); ok {
			return entry
		}
	}
	entry, _ := r.own(oid)
	return entry
}

func (r *Registry) own(oid OID) (entry Entry, ok bool) {
	if r != nil {
		if current := r.entries.Load(); current != nil {
			entry, ok = (*current)[oid]
		}
	}
	return entry, ok
}

// Learnt returns what a connection's view has learnt, and nil for any other
// registry. r may be nil.
func (r *Registry) Learnt() *Learnt {
	if r == nil {
		return nil
	}
	return r.learnt
}

// Learnt is what one connection knows of its database's own types. OIDs mean nothing
// in another database, so none of it is shared.
//
// Shape and Rely are safe from any goroutine. The other methods are for the one that sends.
type Learnt struct {
	view   Registry  // has the entries of the codecs that were registered by name
	shared *Registry // may be nil

	shapes     sync.Map // OID to *Shape
	shapeCount int
	relied     atomic.Bool

	names nameState
}

// NewLearnt starts a connection off with the application's registry, which may be nil.
func NewLearnt(shared *Registry) *Learnt {
	l := &Learnt{shared: shared}
	l.view.learnt = l
	return l
}

// View returns the registry to convert the connection's values with.
func (l *Learnt) View() *Registry { return &l.view }
