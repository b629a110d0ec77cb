package protocol

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"reflect"
	"strings"
	"testing"

	pg "github.com/jackc/pgproto3/v2"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// draw makes random field values.
type draw struct{ t *rapid.T }

func (d draw) text() string {
	return string(rapid.SliceOfN(rapid.ByteMin(1), 0, 20).Draw(d.t, "text"))
}
func (d draw) name() string { return "x" + d.text() }
func (d draw) data() []byte {
	return append([]byte{}, rapid.SliceOfN(rapid.Byte(), 0, 20).Draw(d.t, "data")...)
}
func (d draw) u32() uint32 { return rapid.Uint32().Draw(d.t, "uint32") }
func (d draw) i16() int16  { return rapid.Int16().Draw(d.t, "int16") }
func (d draw) line() int32 { return rapid.Int32Range(0, math.MaxInt32).Draw(d.t, "line") }

func (d draw) oneOf(set string) byte { return rapid.SampledFrom([]byte(set)).Draw(d.t, "byte") }

func (d draw) value() []byte {
	if rapid.Bool().Draw(d.t, "null") {
		return nil
	}
	return d.data()
}

func list[T any](d draw, item func() T) []T {
	items := make([]T, rapid.IntRange(0, 5).Draw(d.t, "count"))
	for i := range items {
		items[i] = item()
	}
	return items
}

// formats draws one list of format codes in both its Go types.
func (d draw) formats() (signed []int16, unsigned []uint16) {
	for _, f := range list(d, func() byte { return d.oneOf("\x00\x01") }) {
		signed, unsigned = append(signed, int16(f)), append(unsigned, uint16(f))
	}
	return signed, unsigned
}

func (d draw) diagnostics() (Diagnostics, *pg.ErrorResponse) {
	e := &pg.ErrorResponse{
		Severity: d.name(), SeverityUnlocalized: d.name(), Code: d.text(), Message: d.text(), Detail: d.text(),
		Hint: d.text(), Position: d.line(), InternalPosition: d.line(), InternalQuery: d.text(), Where: d.text(),
		SchemaName: d.text(), TableName: d.text(), ColumnName: d.text(), DataTypeName: d.text(),
		ConstraintName: d.text(), File: d.text(), Line: d.line(), Routine: d.text(), UnknownFields: map[byte]string{},
	}
	for _, code := range list(d, func() byte { return d.oneOf("\x01XYz\xff") }) {
		e.UnknownFields[code] = d.text()
	}
	return Diagnostics{
		Severity: e.SeverityUnlocalized, LocalizedSeverity: e.Severity, Code: e.Code, Message: e.Message,
		Detail: e.Detail, Hint: e.Hint, Position: int(e.Position), InternalPosition: int(e.InternalPosition),
		InternalQuery: e.InternalQuery, Where: e.Where, Schema: e.SchemaName, Table: e.TableName,
		Column: e.ColumnName, DataType: e.DataTypeName, Constraint: e.ConstraintName, File: e.File,
		Line: int(e.Line), Routine: e.Routine, Unknown: e.UnknownFields,
	}, e
}

// A pair draws one message in both implementations.
type pair func(d draw) (Message, pg.Message)

func fixed(ours Message, theirs pg.Message) pair {
	return func(draw) (Message, pg.Message) { return ours, theirs }
}

var startupPairs = []pair{
	fixed(&SSLRequest{}, &pg.SSLRequest{}),
	fixed(&GSSENCRequest{}, &pg.GSSEncRequest{}),
	func(d draw) (Message, pg.Message) {
		pid, key := d.u32(), d.u32()
		return &CancelRequest{pid, appendUint32(nil, key)}, &pg.CancelRequest{ProcessID: pid, SecretKey: key}
	},
	func(d draw) (Message, pg.Message) {
		// pgproto3 keeps parameters in a map, so only one has a fixed order.
		p := Parameter{d.name(), d.text()}
		return &StartupMessage{Version30, []Parameter{p}},
			&pg.StartupMessage{ProtocolVersion: pg.ProtocolVersionNumber, Parameters: map[string]string{p.Name: p.Value}}
	},
}

var copyPairs = []pair{
	fixed(&CopyDone{}, &pg.CopyDone{}),
	func(d draw) (Message, pg.Message) { b := d.data(); return &CopyData{b}, &pg.CopyData{Data: b} },
}

var frontendPairs = append([]pair{
	fixed(&Sync{}, &pg.Sync{}),
	fixed(&Flush{}, &pg.Flush{}),
	fixed(&Terminate{}, &pg.Terminate{}),
	func(d draw) (Message, pg.Message) { s := d.text(); return &Query{s}, &pg.Query{String: s} },
	func(d draw) (Message, pg.Message) { s := d.text(); return &CopyFail{s}, &pg.CopyFail{Message: s} },
	func(d draw) (Message, pg.Message) { b := d.data(); return &SASLResponse{b}, &pg.SASLResponse{Data: b} },
	func(d draw) (Message, pg.Message) {
		m := &Parse{d.text(), d.text(), list(d, d.u32)}
		return m, &pg.Parse{Name: m.Name, Query: m.SQL, ParameterOIDs: m.ParamOIDs}
	},
	func(d draw) (Message, pg.Message) {
		m := &Bind{d.text(), d.text(), list(d, d.i16), list(d, d.value), list(d, d.i16)}
		return m, &pg.Bind{DestinationPortal: m.Portal, PreparedStatement: m.Statement,
			ParameterFormatCodes: m.ParamFormats, Parameters: m.Params, ResultFormatCodes: m.ResultFormats}
	},
	func(d draw) (Message, pg.Message) {
		m := &Describe{d.oneOf("SP"), d.text()}
		return m, &pg.Describe{ObjectType: m.Kind, Name: m.Name}
	},
	func(d draw) (Message, pg.Message) {
		m := &Close{d.oneOf("SP"), d.text()}
		return m, &pg.Close{ObjectType: m.Kind, Name: m.Name}
	},
	func(d draw) (Message, pg.Message) {
		m := &Execute{d.text(), d.u32()}
		return m, &pg.Execute{Portal: m.Portal, MaxRows: m.MaxRows}
	},
	func(d draw) (Message, pg.Message) {
		// pgproto3 cannot decode a NULL argument; the recorded libpq session has one.
		signed, unsigned := d.formats()
		m := &FunctionCall{d.u32(), signed, list(d, d.data), int16(d.oneOf("\x00\x01"))}
		return m, &pg.FunctionCall{Function: m.OID, ArgFormatCodes: unsigned, Arguments: m.Args, ResultFormatCode: uint16(m.ResultFormat)}
	},
}, copyPairs...)

// responsePairs share their type byte with SASLResponse.
var responsePairs = []pair{
	func(d draw) (Message, pg.Message) { b := d.data(); return &GSSResponse{b}, &pg.GSSResponse{Data: b} },
	func(d draw) (Message, pg.Message) {
		s := d.text()
		return &PasswordMessage{s}, &pg.PasswordMessage{Password: s}
	},
	func(d draw) (Message, pg.Message) {
		m := &SASLInitialResponse{d.text(), d.data()}
		return m, &pg.SASLInitialResponse{AuthMechanism: m.Mechanism, Data: m.Data}
	},
}

var backendPairs = append([]pair{
	fixed(&AuthenticationOk{}, &pg.AuthenticationOk{}),
	fixed(&AuthenticationCleartextPassword{}, &pg.AuthenticationCleartextPassword{}),
	fixed(&ParseComplete{}, &pg.ParseComplete{}),
	fixed(&BindComplete{}, &pg.BindComplete{}),
	fixed(&CloseComplete{}, &pg.CloseComplete{}),
	fixed(&NoData{}, &pg.NoData{}),
	fixed(&PortalSuspended{}, &pg.PortalSuspended{}),
	fixed(&EmptyQueryResponse{}, &pg.EmptyQueryResponse{}),
	func(d draw) (Message, pg.Message) {
		salt := [4]byte(appendUint32(nil, d.u32()))
		return &AuthenticationMD5Password{salt}, &pg.AuthenticationMD5Password{Salt: salt}
	},
	func(d draw) (Message, pg.Message) {
		b := d.data()
		return &AuthenticationGSSContinue{b}, &pg.AuthenticationGSSContinue{Data: b}
	},
	func(d draw) (Message, pg.Message) {
		names := list(d, d.name)
		return &AuthenticationSASL{names}, &pg.AuthenticationSASL{AuthMechanisms: names}
	},
	func(d draw) (Message, pg.Message) {
		b := d.data()
		return &AuthenticationSASLContinue{b}, &pg.AuthenticationSASLContinue{Data: b}
	},
	func(d draw) (Message, pg.Message) {
		b := d.data()
		return &AuthenticationSASLFinal{b}, &pg.AuthenticationSASLFinal{Data: b}
	},
	func(d draw) (Message, pg.Message) {
		pid, key := d.u32(), d.u32()
		return &BackendKeyData{pid, appendUint32(nil, key)}, &pg.BackendKeyData{ProcessID: pid, SecretKey: key}
	},
	func(d draw) (Message, pg.Message) {
		m := &ParameterStatus{d.text(), d.text()}
		return m, &pg.ParameterStatus{Name: m.Name, Value: m.Value}
	},
	func(d draw) (Message, pg.Message) {
		m := &NotificationResponse{d.u32(), d.text(), d.text()}
		return m, &pg.NotificationResponse{PID: m.PID, Channel: m.Channel, Payload: m.Payload}
	},
	func(d draw) (Message, pg.Message) {
		s := d.oneOf("ITE")
		return &ReadyForQuery{s}, &pg.ReadyForQuery{TxStatus: s}
	},
	func(d draw) (Message, pg.Message) {
		tag := []byte(d.text())
		return &CommandComplete{tag}, &pg.CommandComplete{CommandTag: tag}
	},
	func(d draw) (Message, pg.Message) { v := list(d, d.value); return &DataRow{v}, &pg.DataRow{Values: v} },
	func(d draw) (Message, pg.Message) {
		oids := list(d, d.u32)
		return &ParameterDescription{oids}, &pg.ParameterDescription{ParameterOIDs: oids}
	},
	func(d draw) (Message, pg.Message) {
		columns := list(d, func() Column {
			return Column{d.text(), d.u32(), d.i16(), d.u32(), d.i16(), int32(d.u32()), d.i16()}
		})
		theirs := &pg.RowDescription{}
		for _, c := range columns {
			theirs.Fields = append(theirs.Fields, pg.FieldDescription{
				Name: []byte(c.Name), TableOID: c.TableOID, TableAttributeNumber: uint16(c.Attribute),
				DataTypeOID: c.TypeOID, DataTypeSize: c.TypeSize, TypeModifier: c.TypeModifier, Format: c.Format,
			})
		}
		return &RowDescription{columns}, theirs
	},
	func(d draw) (Message, pg.Message) {
		v := d.data() // pgproto3 cannot decode a NULL result
		return &FunctionCallResponse{v}, &pg.FunctionCallResponse{Result: v}
	},
	func(d draw) (Message, pg.Message) {
		format := d.oneOf("\x00\x01")
		signed, unsigned := d.formats()
		return &CopyInResponse{int8(format), signed}, &pg.CopyInResponse{OverallFormat: format, ColumnFormatCodes: unsigned}
	},
	func(d draw) (Message, pg.Message) {
		format := d.oneOf("\x00\x01")
		signed, unsigned := d.formats()
		return &CopyOutResponse{int8(format), signed}, &pg.CopyOutResponse{OverallFormat: format, ColumnFormatCodes: unsigned}
	},
	func(d draw) (Message, pg.Message) {
		format := d.oneOf("\x00\x01")
		signed, unsigned := d.formats()
		return &CopyBothResponse{int8(format), signed}, &pg.CopyBothResponse{OverallFormat: format, ColumnFormatCodes: unsigned}
	},
	func(d draw) (Message, pg.Message) {
		ours, theirs := d.diagnostics()
		return &ErrorResponse{ours}, theirs
	},
	func(d draw) (Message, pg.Message) {
		ours, theirs := d.diagnostics()
		return &NoticeResponse{ours}, (*pg.NoticeResponse)(theirs)
	},
}, copyPairs...)

func (p pair) example(seed int) Message {
	return rapid.Custom(func(t *rapid.T) Message {
		rapid.Bool().Draw(t, "a generator must draw something")
		m, _ := p(draw{t})
		return m
	}).Example(seed)
}

func zeroLike[T any](m T) T { return reflect.New(reflect.TypeOf(m).Elem()).Interface().(T) }

func nameOf(m Message) string { return reflect.TypeOf(m).Elem().Name() }

// fields prints a message so that nil and empty lists look alike. Comparing
// frames as well tells NULL from empty.
func fields(m any) string { return fmt.Sprintf("%T %+v", m, m) }

func encode(t require.TestingT, messages ...Message) []byte {
	var frames []byte
	for _, m := range messages {
		var err error
		frames, err = m.Append(frames)
		require.NoError(t, err)
	}
	return frames
}

// split checks a frame's length and returns its body.
func split(t require.TestingT, m Message, frame []byte) []byte {
	switch m.(type) {
	case *StartupMessage, *SSLRequest, *GSSENCRequest, *CancelRequest:
	default:
		frame = frame[1:]
	}
	require.Len(t, frame, int(binary.BigEndian.Uint32(frame)))
	return frame[4:]
}

func TestMessagesAgreeWithPgproto3(t *testing.T) {
	for side, c := range map[string]struct {
		pairs  []pair
		decode func(byte, []byte) (Message, error)
	}{
		"startup":  {startupPairs, func(_ byte, body []byte) (Message, error) { return DecodeStartup(body) }},
		"frontend": {frontendPairs, DecodeFrontend},
		"response": {responsePairs, nil},
		"backend":  {backendPairs, DecodeBackend},
	} {
		for _, p := range c.pairs {
			t.Run(side+"/"+nameOf(p.example(0)), rapid.MakeCheck(func(t *rapid.T) {
				ours, theirs := p(draw{t})
				ourFrame := encode(t, ours)
				theirFrame, err := theirs.(interface{ Encode([]byte) ([]byte, error) }).Encode(nil)
				require.NoError(t, err)
				if !strings.Contains(fields(ours), "Diagnostics") { // their fields may come in any order
					require.Equal(t, theirFrame, ourFrame)
				}

				theyRead := zeroLike(theirs)
				require.NoError(t, theyRead.Decode(bytes.Clone(split(t, ours, ourFrame))))
				require.Equal(t, fields(theirs), fields(theyRead))

				// A used receiver must keep nothing of its last message.
				other, _ := p(draw{t})
				weRead := zeroLike(ours)
				require.NoError(t, weRead.Decode(split(t, other, encode(t, other))))
				body := split(t, ours, theirFrame)
				require.NoError(t, weRead.Decode(body))
				require.Equal(t, fields(ours), fields(weRead))
				require.Equal(t, ourFrame, encode(t, weRead))

				if c.decode != nil {
					weRead, err = c.decode(theirFrame[0], body)
					require.NoError(t, err)
					require.Equal(t, fields(ours), fields(weRead))
				}
			}))
		}
	}
}
