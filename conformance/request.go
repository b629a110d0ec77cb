package conformance

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/jackc/pgproto3/v2"
)

// A request is a kind of message that a script can send.
type request struct {
	shape
	build func(*operands) encoder
}

type encoder interface {
	Encode(dst []byte) ([]byte, error)
}

var requests = map[string]request{
	"Query": {shape{1, 1, ""}, func(o *operands) encoder { return &pgproto3.Query{String: o.text(0)} }},
	"Parse": {shape{1, 1, "name types"}, func(o *operands) encoder {
		return &pgproto3.Parse{Query: o.text(0), Name: o.fields["name"], ParameterOIDs: numbers[uint32](o, o.fields["types"])}
	}},
	"Bind": {shape{0, unlimited, "statement portal formats results"}, func(o *operands) encoder {
		return &pgproto3.Bind{
			PreparedStatement: o.fields["statement"], DestinationPortal: o.fields["portal"], Parameters: o.bytes(0),
			ParameterFormatCodes: numbers[int16](o, o.fields["formats"]), ResultFormatCodes: numbers[int16](o, o.fields["results"]),
		}
	}},
	"Describe": {shape{1, 2, ""}, func(o *operands) encoder { return &pgproto3.Describe{ObjectType: o.letter(0), Name: o.text(1)} }},
	"Close":    {shape{1, 2, ""}, func(o *operands) encoder { return &pgproto3.Close{ObjectType: o.letter(0), Name: o.text(1)} }},
	"Execute": {shape{0, 1, "rows"}, func(o *operands) encoder {
		return &pgproto3.Execute{Portal: o.text(0), MaxRows: number[uint32](o, o.fields["rows"])}
	}},
	"Sync":      {shape{}, func(*operands) encoder { return &pgproto3.Sync{} }},
	"Flush":     {shape{}, func(*operands) encoder { return &pgproto3.Flush{} }},
	"Terminate": {shape{}, func(*operands) encoder { return &pgproto3.Terminate{} }},
	"CopyData":  {shape{1, 1, ""}, func(o *operands) encoder { return &pgproto3.CopyData{Data: []byte(o.text(0))} }},
	"CopyDone":  {shape{}, func(*operands) encoder { return &pgproto3.CopyDone{} }},
	"CopyFail":  {shape{1, 1, ""}, func(o *operands) encoder { return &pgproto3.CopyFail{Message: o.text(0)} }},
	"FunctionCall": {shape{1, unlimited, "formats result"}, func(o *operands) encoder {
		return &pgproto3.FunctionCall{
			Function: number[uint32](o, o.text(0)), Arguments: o.bytes(1),
			ArgFormatCodes: numbers[uint16](o, o.fields["formats"]), ResultFormatCode: number[uint16](o, o.fields["result"]),
		}
	}},
	"StartupMessage":  {shape{0, 1, "*"}, buildStartup},
	"SSLRequest":      {shape{}, func(*operands) encoder { return &pgproto3.SSLRequest{} }},
	"GSSENCRequest":   {shape{}, func(*operands) encoder { return &pgproto3.GSSEncRequest{} }},
	"PasswordMessage": {shape{1, 1, ""}, func(o *operands) encoder { return &pgproto3.PasswordMessage{Password: o.text(0)} }},
	"SASLResponse":    {shape{1, 1, ""}, func(o *operands) encoder { return &pgproto3.SASLResponse{Data: []byte(o.text(0))} }},
	"SASLInitialResponse": {shape{2, 2, ""}, func(o *operands) encoder {
		return &pgproto3.SASLInitialResponse{AuthMechanism: o.text(0), Data: []byte(o.text(1))}
	}},
	"Frame": {shape{1, 2, ""}, func(o *operands) encoder {
		return verbatim(append(binary.BigEndian.AppendUint32([]byte{o.letter(0)}, uint32(4+len(o.text(1)))), o.text(1)...))
	}},
	"Bytes": {shape{1, 1, ""}, func(o *operands) encoder { return verbatim(o.text(0)) }},
}

// verbatim is for what pgproto3 cannot write: broken messages, and the long
// cancel keys of protocol 3.2.
type verbatim []byte

func (v verbatim) Encode(dst []byte) ([]byte, error) { return append(dst, v...), nil }

func buildStartup(o *operands) encoder {
	major, minor, _ := strings.Cut(cmp.Or(o.text(0), "3.0"), ".")
	m := &pgproto3.StartupMessage{ProtocolVersion: number[uint32](o, major)<<16 | number[uint32](o, minor), Parameters: map[string]string{}}
	for name, text := range o.fields {
		if text != "" {
			m.Parameters[name] = text
		}
	}
	return m
}

func cancelRequest(pid uint32, key []byte) []byte {
	const code = 80877102
	packet := binary.BigEndian.AppendUint32(nil, uint32(12+len(key)))
	packet = binary.BigEndian.AppendUint32(packet, code)
	return append(binary.BigEndian.AppendUint32(packet, pid), key...)
}

func encode(m message) ([]byte, error) {
	o := &operands{message: m}
	frame, err := requests[m.name].build(o).Encode(nil)
	if err = errors.Join(o.err, err); err != nil {
		return nil, fmt.Errorf("cannot build %s: %w", m.name, err)
	}
	return frame, nil
}

// operands converts the values of a message, and keeps the last mistake in them.
type operands struct {
	message
	err error
}

func (o *operands) bytes(from int) [][]byte {
	all := make([][]byte, len(o.values)-from)
	for i, v := range o.values[from:] {
		if !v.null {
			all[i] = append([]byte{}, v.text...)
		}
	}
	return all
}

func (o *operands) letter(i int) byte {
	if len(o.text(i)) != 1 {
		o.err = fmt.Errorf("%q is not one letter", o.text(i))
		return 0
	}
	return o.text(i)[0]
}

type integer interface {
	int16 | uint16 | int32 | uint32
}

func number[T integer](o *operands, text string) T {
	n, err := strconv.ParseInt(cmp.Or(text, "0"), 10, 64)
	if err != nil || int64(T(n)) != n {
		o.err = fmt.Errorf("%q is not a number that fits its field", clip(text, maxValue))
	}
	return T(n)
}

func numbers[T integer](o *operands, list string) []T {
	if list == "" {
		return nil
	}
	var all []T
	for text := range strings.SplitSeq(list, ",") {
		all = append(all, number[T](o, text))
	}
	return all
}
