package types

import (
	"errors"
	"fmt"

	"github.com/pqwire/pqwire/internal/usertype"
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

// Registry holds an application's own types. The zero value is ready, and types may be
// added while connections use it.
//
// OIDs differ from one database to the next, so a Registry that is given any serves one
// database. One that is given only names serves them all.
type Registry usertype.Registry

func (r *Registry) inner() *usertype.Registry { return (*usertype.Registry)(r) }

func (s *Settings) types() *usertype.Registry { return s.registry.inner() }

// RegisterName sets the codec of the type with this name, and so of its arrays. It may be a
// [BinaryCodec]. The name is written as in SQL, such as "vector" or `extensions."Point3"`,
// and without a schema it is found by the search path.
//
// Each connection asks its own server for the type, which need not exist yet. Settings
// from [NewSettings] have no server to ask, and know only the types registered by OID.
func (r *Registry) RegisterName(name string, codec Codec) error {
	parsed, ok := usertype.ParseName(name)
	switch {
	case !ok:
		return fmt.Errorf("cannot register type %q: give a name or schema.name, with no [] or modifier, and double quotes where SQL needs them", name)
	case codec == nil:
		return fmt.Errorf("cannot register type %q: the codec is nil", name)
	}
	for _, info := range catalog {
		if info.name == parsed.Type && (parsed.Schema == "" || parsed.Schema == "pg_catalog") {
			return fmt.Errorf("cannot register type %q: %w", name, errBuiltin)
		}
	}
	r.inner().SetName(parsed, usertype.EntryFor(codec))
	return nil
}

var errBuiltin = errors.New("it is built in or reserved; use a Valuer and a Scanner")

// Register sets the codec of a type that is not built in. It may be a [BinaryCodec].
func (r *Registry) Register(oid OID, codec Codec) error { return r.set(oid, usertype.EntryFor(codec)) }

// RegisterArray names the element type of an array type that is not built in:
// a type with a codec, or the base type of a domain.
func (r *Registry) RegisterArray(array, element OID) error {
	if element == untyped {
		return fmt.Errorf("cannot register array type %d: its element's OID is 0", array)
	}
	return r.set(array, usertype.Entry{Elem: element})
}

func (r *Registry) set(oid OID, entry usertype.Entry) error {
	if oid == untyped || oid == opaque || isBuiltin(oid) {
		return fmt.Errorf("cannot register OID %d: %w", oid, errBuiltin)
	}
	r.inner().Set(oid, entry)
	return nil
}

// part returns the type of the parts of a container of the given kind.
func (s *Settings) part(oid OID, kind typeKind) OID {
	if info := catalog[oid]; info.kind == kind {
		return info.elem
	}
	if elem := s.types().Lookup(oid).Elem; elem != untyped && kind == kindArray {
		return elem
	}
	if s.described && kind == kindArray && s.shape(oid).Kind == usertype.Array {
		return s.shape(oid).Elem
	}
	if oid == untyped {
		return untyped
	}
	return opaque
}
