package types

import (
	"errors"
	"fmt"

	"github.com/pqwire/pqwire/internal/pqarg"
)

var (
	// ErrNeedsType is returned by [Settings.Encode] for a parameter of unknown
	// type when what the server would store depends on that type. Describe the
	// statement and encode again.
	ErrNeedsType = errors.New("the value cannot be encoded without the parameter's type")

	// ErrNeedsText is returned by [Settings.EncodeBinary] when only the server's
	// own parser can say what the value means. Send it as text.
	ErrNeedsText = errors.New("the value can only be sent as text")

	// ErrMalformed is wrapped by errors about bytes that are no value of their
	// type. It never stands for a wrong destination or an unusual setting.
	ErrMalformed = errors.New("malformed value from the server")
)

// Reasons for a refusal. None quotes the value, which may be a secret.
var (
	errMismatch = errors.New("the types do not match")
	errNull     = errors.New("the value is NULL; scan into a pointer or an sql.Null")
	errRange    = errors.New("the value is out of range")
	errFraction = errors.New("the value is not a whole number")
	errNumber   = errors.New("the value is not a number")
	errInfinite = errors.New("the value is infinite; scan into a types.Timestamp")
	errTooDeep  = errors.New("the value is nested too deeply, or refers to itself")
	errZeroByte = characterError("text cannot hold a zero byte; use bytea")
	errNotUTF8  = characterError("the text is not valid UTF-8")
)

// A characterError refuses text that the server would refuse too.
type characterError string

func (e characterError) Error() string { return string(e) }

// SQLState returns the server's code for the same fault, character_not_in_repertoire.
func (characterError) SQLState() string { return "22021" }

// maxDepth bounds every chain of pointers, Valuers and containers.
const maxDepth = 32

func (s *Settings) encodeError(oid OID, v any, err error) error {
	if errors.Is(err, ErrNeedsType) {
		return ErrNeedsType
	}
	if errors.Is(err, ErrNeedsText) {
		return ErrNeedsText
	}
	if raw, ok := v.(pqarg.MaybeBinary); ok { // the caller has never heard of that type
		v = []byte(raw)
	}
	return fmt.Errorf("cannot encode %T as %s: %w", v, s.describe(oid), err)
}

func (s *Settings) decodeError(oid OID, dest any, err error) error {
	return fmt.Errorf("cannot scan %s into %T: %w", s.describe(oid), dest, err)
}
