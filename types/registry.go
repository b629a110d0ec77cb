package types

import (
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
)

// Codec converts between Go values and the text of a type that is not built
// in. It serves Go types that cannot be given Value and Scan methods. Either
// method may return [errors.ErrUnsupported] to leave a Go type to the default
// rules. A Codec never sees NULL and must be safe for concurrent use.
type Codec interface {
	// Encode appends the text of v, which is a slice, array, map or struct.
	// Strings, numbers and Valuers are sent as they are, with or without a Codec.
	Encode(dst []byte, v any) ([]byte, error)
	// Decode reads text, which it must not keep, into the pointer dest.
	Decode(text []byte, dest any) error
}

// BinaryCodec is a [Codec] that also knows its type's binary format, which is then
// used for results, arguments and COPY. Both formats must give the same values.
// EncodeBinary and DecodeBinary may return [errors.ErrUnsupported] to leave a Go
// type to the text.
type BinaryCodec interface {
	Codec
	// EncodeBinary appends the binary form of v, which is a slice, array, map or struct.
	EncodeBinary(dst []byte, v any) ([]byte, error)
	// DecodeBinary reads src, which it must not keep, into the pointer dest.
	DecodeBinary(src []byte, dest any) error
	// BinaryToText appends the text that the server prints for src. The format is
	// chosen before the destination is known, which may be a string or a Scanner.
	BinaryToText(dst, src []byte) ([]byte, error)
}

// Registry holds an application's own types. Their OIDs differ from one
// database to the next, so a Registry serves one database. The zero value is
// ready, and types may be added while connections use it.
type Registry struct {
	mu    sync.Mutex                         // serialises writers
	types atomic.Pointer[map[OID]registered] // replaced, never changed
}

type registered struct {
	codec  Codec
	binary BinaryCodec // the same codec, if it is one
	elem   OID         // of an array type
}

// Register sets the codec of a type that is not built in. It may be a [BinaryCodec].
func (r *Registry) Register(oid OID, codec Codec) error {
	binary, _ := codec.(BinaryCodec)
	return r.set(oid, registered{codec: codec, binary: binary})
}

// RegisterArray names the element type of an array type that is not built in:
// a type with a codec, or the base type of a domain.
func (r *Registry) RegisterArray(array, element OID) error {
	if element == untyped {
		return fmt.Errorf("cannot register array type %d: its element's OID is 0", array)
	}
	return r.set(array, registered{elem: element})
}

func (r *Registry) set(oid OID, entry registered) error {
	if oid == untyped || oid == opaque || isBuiltin(oid) {
		return fmt.Errorf("cannot register OID %d: it is built in or reserved; use a Valuer and a Scanner", oid)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	next := map[OID]registered{}
	if current := r.types.Load(); current != nil {
		maps.Copy(next, *current)
	}
	next[oid] = entry
	r.types.Store(&next)
	return nil
}

func (r *Registry) lookup(oid OID) registered {
	if r == nil {
		return registered{}
	}
	if current := r.types.Load(); current != nil {
		return (*current)[oid]
	}
	return registered{}
}

// part returns the type of the parts of a container of the given kind.
func (s *Settings) part(oid OID, kind typeKind) OID {
	if info := catalog[oid]; info.kind == kind {
		return info.elem
	}
	if elem := s.registry.lookup(oid).elem; elem != untyped && kind == kindArray {
		return elem
	}
	if oid == untyped {
		return untyped
	}
	return opaque
}
