package conformance

import (
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/jackc/pgproto3/v2"
)

// The request codes of Authentication messages that carry data.
const (
	authMD5          = 5
	authGSSContinue  = 8
	authSASL         = 10
	authSASLContinue = 11
	authSASLFinal    = 12
)

var authenticationNames = map[int]string{
	0: "AuthenticationOk", 3: "AuthenticationCleartextPassword", authMD5: "AuthenticationMD5Password",
	7: "AuthenticationGSS", authGSSContinue: "AuthenticationGSSContinue", 9: "AuthenticationSSPI",
	authSASL: "AuthenticationSASL", authSASLContinue: "AuthenticationSASLContinue", authSASLFinal: "AuthenticationSASLFinal",
}

var emptyReplies = map[byte]string{
	'1': "ParseComplete", '2': "BindComplete", '3': "CloseComplete", 'c': "CopyDone",
	'I': "EmptyQueryResponse", 'n': "NoData", 's': "PortalSuspended",
}

const diagnosticFields = "severity level message detail hint position internal_position internal_query " +
	"where schema table column datatype constraint file line routine"

// replyShapes lists what a script can expect. Closed, Answer and TLS are not
// messages: they stand for the end of the stream, the one byte that answers a
// request for encryption, and a completed handshake.
var replyShapes = map[string]shape{
	"ParseComplete": {}, "BindComplete": {}, "CloseComplete": {}, "CopyDone": {},
	"EmptyQueryResponse": {}, "NoData": {}, "PortalSuspended": {},
	"AuthenticationOk": {}, "AuthenticationCleartextPassword": {}, "AuthenticationGSS": {}, "AuthenticationSSPI": {},
	"AuthenticationMD5Password": {most: 1}, "AuthenticationGSSContinue": {most: 1},
	"AuthenticationSASL": {most: 1}, "AuthenticationSASLContinue": {most: 1}, "AuthenticationSASLFinal": {most: 1},
	"BackendKeyData":           {0, 1, "length"},
	"NegotiateProtocolVersion": {0, 1, "options"},
	"ParameterStatus":          {most: 2},
	"ReadyForQuery":            {most: 1},
	"CommandComplete":          {most: 1},
	"RowDescription":           {0, unlimited, "count types formats sizes modifiers tables columns"},
	"ParameterDescription":     {0, unlimited, "count"},
	"DataRow":                  {0, unlimited, "count"},
	"FunctionCallResponse":     {most: 1},
	"CopyInResponse":           {0, 1, "formats"},
	"CopyOutResponse":          {0, 1, "formats"},
	"CopyBothResponse":         {0, 1, "formats"},
	"CopyData":                 {most: 1},
	"NotificationResponse":     {0, 2, "pid"},
	"ErrorResponse":            {0, 1, diagnosticFields},
	"NoticeResponse":           {0, 1, diagnosticFields},
	"Closed":                   {},
	"Answer":                   {most: 1},
	"TLS":                      {0, 0, "alpn"},
}

// decode turns a frame from readFrame into a message.
func decode(typ byte, body []byte) (message, error) {
	if !wellFormed(typ, body) {
		return message{}, malformedError(fmt.Sprintf("a malformed %q message: %s", typ, value{text: string(body)}))
	}
	if name, ok := emptyReplies[typ]; ok {
		return newMessage(name), nil
	}
	m, err := decoders[typ](body)
	if err != nil {
		return message{}, malformedError(fmt.Sprintf("a %q message that cannot be decoded: %v", typ, err))
	}
	return m, nil
}

var decoders = map[byte]func([]byte) (message, error){
	'A': via(func(r *pgproto3.NotificationResponse) message {
		return newMessage("NotificationResponse", r.Channel, r.Payload).with("pid", fmt.Sprint(r.PID))
	}),
	'C': via(func(r *pgproto3.CommandComplete) message { return newMessage("CommandComplete", string(r.CommandTag)) }),
	'D': via(func(r *pgproto3.DataRow) message { return withValues("DataRow", r.Values...) }),
	'd': via(func(r *pgproto3.CopyData) message { return newMessage("CopyData", string(r.Data)) }),
	'E': via(func(r *pgproto3.ErrorResponse) message { return diagnostic("ErrorResponse", r) }),
	'N': via(func(r *pgproto3.ErrorResponse) message { return diagnostic("NoticeResponse", r) }),
	'G': copyDecoder("CopyInResponse"), 'H': copyDecoder("CopyOutResponse"), 'W': copyDecoder("CopyBothResponse"),
	'S': via(func(r *pgproto3.ParameterStatus) message { return newMessage("ParameterStatus", r.Name, r.Value) }),
	'T': via(rowDescription),
	't': via(func(r *pgproto3.ParameterDescription) message {
		return newMessage("ParameterDescription", decimals(r.ParameterOIDs)...)
	}),
	'Z': via(func(r *pgproto3.ReadyForQuery) message { return newMessage("ReadyForQuery", string(r.TxStatus)) }),

	// pgproto3 misreads a NULL result, and predates long keys and negotiation.
	'V': func(body []byte) (message, error) {
		if int32(binary.BigEndian.Uint32(body)) == -1 {
			return withValues("FunctionCallResponse", nil), nil
		}
		return withValues("FunctionCallResponse", body[4:]), nil
	},
	'K': func(body []byte) (message, error) {
		return newMessage("BackendKeyData", fmt.Sprint(binary.BigEndian.Uint32(body))).with("length", fmt.Sprint(len(body)-4)), nil
	},
	'v': func(body []byte) (message, error) {
		version := fmt.Sprintf("%d.%d", binary.BigEndian.Uint16(body), binary.BigEndian.Uint16(body[2:]))
		return newMessage("NegotiateProtocolVersion", version).with("options", nameList(body[8:])), nil
	},
	'R': func(body []byte) (message, error) {
		code := int(binary.BigEndian.Uint32(body))
		switch name := authenticationNames[code]; {
		case code == authSASL:
			return newMessage(name, nameList(body[4:])), nil
		case len(body) > 4:
			return newMessage(name, string(body[4:])), nil
		default:
			return newMessage(name), nil
		}
	},
}

// via decodes with pgproto3's type T and then converts.
func via[T any, P interface {
	*T
	Decode([]byte) error
}](convert func(P) message) func([]byte) (message, error) {
	return func(body []byte) (message, error) {
		decoded := P(new(T))
		if err := decoded.Decode(body); err != nil {
			return message{}, err
		}
		return convert(decoded), nil
	}
}

func copyDecoder(name string) func([]byte) (message, error) {
	return via(func(r *pgproto3.CopyInResponse) message { // all three have one layout
		return newMessage(name, fmt.Sprint(r.OverallFormat)).with("formats", strings.Join(decimals(r.ColumnFormatCodes), ","))
	})
}

func (m message) with(field, text string) message {
	m.fields[field] = text
	return m
}

func withValues(name string, values ...[]byte) message {
	m := newMessage(name)
	for _, v := range values {
		m.values = append(m.values, value{text: string(v), null: v == nil})
	}
	return m
}

func nameList(names []byte) string {
	return strings.ReplaceAll(strings.TrimRight(string(names), "\x00"), "\x00", ",")
}

func decimals[T integer](numbers []T) []string {
	texts := make([]string, len(numbers))
	for i, n := range numbers {
		texts[i] = fmt.Sprint(n)
	}
	return texts
}

func rowDescription(r *pgproto3.RowDescription) message {
	m, lists := newMessage("RowDescription"), map[string][]string{}
	for _, f := range r.Fields {
		m.values = append(m.values, value{text: string(f.Name)})
		for field, n := range map[string]int64{
			"types": int64(f.DataTypeOID), "formats": int64(f.Format), "sizes": int64(f.DataTypeSize),
			"modifiers": int64(f.TypeModifier), "tables": int64(f.TableOID), "columns": int64(int16(f.TableAttributeNumber)),
		} {
			lists[field] = append(lists[field], fmt.Sprint(n))
		}
	}
	for field, list := range lists {
		m.fields[field] = strings.Join(list, ",")
	}
	return m
}

func diagnostic(name string, r *pgproto3.ErrorResponse) message {
	m := newMessage(name, r.Code)
	m.fields = map[string]string{
		"severity": r.Severity, "level": r.SeverityUnlocalized, "message": r.Message, "detail": r.Detail, "hint": r.Hint,
		"internal_query": r.InternalQuery, "where": r.Where, "schema": r.SchemaName, "table": r.TableName,
		"column": r.ColumnName, "datatype": r.DataTypeName, "constraint": r.ConstraintName, "file": r.File, "routine": r.Routine,
	}
	for field, n := range map[string]int32{"position": r.Position, "internal_position": r.InternalPosition, "line": r.Line} {
		if n != 0 {
			m.fields[field] = fmt.Sprint(n)
		}
	}
	return m
}
