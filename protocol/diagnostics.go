package protocol

import (
	"fmt"
	"strconv"
)

// Diagnostics holds the fields of an error or a notice. They are copies, so they
// outlive the read buffer. A field that was not sent is zero.
type Diagnostics struct {
	Severity          string // in English, or LocalizedSeverity if the peer sent no other
	LocalizedSeverity string
	Code              string // the SQLSTATE
	Message           string
	Detail            string
	Hint              string
	Position          int // in the SQL, in characters, from 1
	InternalPosition  int // likewise, in InternalQuery
	InternalQuery     string
	Where             string
	Schema            string
	Table             string
	Column            string
	DataType          string
	Constraint        string
	File              string // of the server's source, as are Line and Routine
	Line              int
	Routine           string

	// Unknown holds, by their code, the fields that this package does not know,
	// and a position or line that is not a number.
	Unknown map[byte]string
}

// ErrorResponse reports that a request failed.
type ErrorResponse struct{ Diagnostics }

// Append implements [Message].
func (m *ErrorResponse) Append(dst []byte) ([]byte, error) {
	return m.appendFrame(dst, TypeErrorResponse)
}

// Decode implements [Message].
func (m *ErrorResponse) Decode(body []byte) error { return m.decode("ErrorResponse", body) }

// NoticeResponse carries a warning or other remark. It may arrive at any time.
type NoticeResponse struct{ Diagnostics }

// Append implements [Message].
func (m *NoticeResponse) Append(dst []byte) ([]byte, error) {
	return m.appendFrame(dst, TypeNoticeResponse)
}

// Decode implements [Message].
func (m *NoticeResponse) Decode(body []byte) error { return m.decode("NoticeResponse", body) }

// fieldOrder lists the known codes in the order that PostgreSQL sends them.
const fieldOrder = "SVCMDHWstcdnPpqFLR"

// field returns where the field with this code is kept: as text, as a number
// or, if the code is unknown, as neither.
func (d *Diagnostics) field(code byte) (text *string, number *int) {
	switch code {
	case 'S':
		return &d.LocalizedSeverity, nil
	case 'V':
		return &d.Severity, nil
	case 'C':
		return &d.Code, nil
	case 'M':
		return &d.Message, nil
	case 'D':
		return &d.Detail, nil
	case 'H':
		return &d.Hint, nil
	case 'W':
		return &d.Where, nil
	case 's':
		return &d.Schema, nil
	case 't':
		return &d.Table, nil
	case 'c':
		return &d.Column, nil
	case 'd':
		return &d.DataType, nil
	case 'n':
		return &d.Constraint, nil
	case 'q':
		return &d.InternalQuery, nil
	case 'F':
		return &d.File, nil
	case 'R':
		return &d.Routine, nil
	case 'P':
		return nil, &d.Position
	case 'p':
		return nil, &d.InternalPosition
	case 'L':
		return nil, &d.Line
	}
	return nil, nil
}

// outgoing returns the text to send for a known field, or "" to leave it out.
// A number is written to digits instead.
func (d *Diagnostics) outgoing(code byte, digits []byte) (string, []byte) {
	switch text, number := d.field(code); {
	case code == 'S' && *text == "":
		// Some clients read only the localised severity.
		return d.Severity, nil
	case text != nil:
		return *text, nil
	case *number != 0:
		return "", strconv.AppendInt(digits, int64(*number), 10)
	}
	return "", nil
}

func (d *Diagnostics) appendFrame(dst []byte, typ byte) ([]byte, error) {
	var scratch [20]byte
	p := plan{size: 1}
	for _, code := range []byte(fieldOrder) {
		if text, digits := d.outgoing(code, scratch[:0]); text != "" || digits != nil {
			p.add(1 + len(digits))
			p.string("diagnostic field", text)
		}
	}
	for code, text := range d.Unknown {
		if known, _ := d.field(code); code == 0 || known != nil {
			p.fail(fmt.Errorf("diagnostic field %q cannot be sent as an unknown one", code))
		}
		p.add(1)
		p.string("diagnostic field", text)
	}
	dst, err := p.begin(dst, typ)
	if err != nil {
		return dst, err
	}
	for _, code := range []byte(fieldOrder) {
		if text, digits := d.outgoing(code, scratch[:0]); text != "" || digits != nil {
			dst = appendString(append(append(dst, code), digits...), text)
		}
	}
	// Counting through the codes gives a fixed order without sorting.
	for code, left := byte(1), len(d.Unknown); left > 0; code++ {
		if text, ok := d.Unknown[code]; ok {
			dst = appendString(append(dst, code), text)
			left--
		}
	}
	return append(dst, 0), nil
}

func (d *Diagnostics) decode(name string, body []byte) error {
	*d = Diagnostics{}
	all := string(body) // one copy, which the fields share
	c := cursor{rest: body}
	for c.more() {
		code := c.byte()
		start := len(body) - len(c.rest)
		d.set(code, all[start:start+len(c.text())])
	}
	if d.Severity == "" {
		d.Severity = d.LocalizedSeverity
	}
	return c.finish(name)
}

func (d *Diagnostics) set(code byte, value string) {
	text, number := d.field(code)
	if text != nil {
		*text = value
		return
	}
	if number != nil {
		// A malformed number is kept as text, so that the error itself is not lost.
		if n, err := strconv.ParseInt(value, 10, 32); err == nil {
			*number = int(n)
			return
		}
	}
	if d.Unknown == nil {
		d.Unknown = make(map[byte]string)
	}
	d.Unknown[code] = value
}
