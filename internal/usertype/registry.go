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
	Name   string      // for error messages, if the type was registered by name
}

// EntryFor returns the entry of a type that has this codec.
func EntryFor(codec Codec) Entry {
	binary, _ := codec.(BinaryCodec)
	return Entry{Codec: codec, Binary: binary}
}

// A Registry holds codecs. It is either an application's types.Registry, or a connection's
// view of that, which adds the OIDs that the registered names have in its database.
type Registry struct {
	mu      sync.Mutex                    // serialises writers
	entries atomic.Pointer[map[OID]Entry] // replaced, never changed
	names   atomic.Pointer[[]named]       // likewise

	catalog *Catalog // nil in an application's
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
	if r.catalog != nil {
		if entry, ok := r.catalog.shared.own(oid); ok {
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

// Catalog returns the catalog that a connection's view belongs to, and nil for any other
// registry. r may be nil.
func (r *Registry) Catalog() *Catalog {
	if r == nil {
		return nil
	}
	return r.catalog
}

// A Catalog is what one connection knows of its database's own types. OIDs mean nothing
// in another database, so none of it is shared.
//
// Shape and IsComposite are safe from any goroutine. The other methods are for the one that sends.
type Catalog struct {
	view   Registry  // has the entries of the codecs that were registered by name
	shared *Registry // may be nil

	shapes     sync.Map // OID to *Shape
	shapeCount int

	names lastLookup
}

// NewCatalog returns an empty catalog on top of the application's registry, which may be nil.
func NewCatalog(shared *Registry) *Catalog {
	c := &Catalog{shared: shared}
	c.view.catalog = c
	return c
}

// View returns the registry to convert the connection's values with.
func (c *Catalog) View() *Registry { return &c.view }
