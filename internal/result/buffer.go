package result

import (
	"errors"
	"slices"

	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/protocol"
	"github.com/pqwire/pqwire/types"
)

// A result is kept as messages: what is new about its settings, columns and
// parameters; frameHead; its DataRows; its error, if any; and frameEnd.
const (
	frameNewHead    = 1 + iota // the next of Buffer.heads applies
	frameHead                  // the Kind, and whether there are columns
	frameSQL                   // of the ErrorResponse before it
	frameAborted               // stands for ErrAborted
	frameOtherError            // stands for the next of Buffer.errors
	frameEnd                   // the tag
)

// A Buffer holds results that were read before the caller asked for them.
// They need nothing else, so the requests that they answer can be forgotten.
type Buffer struct {
	c        Conn
	explain  func(error) error
	messages *session.Buffer // made when first needed
	err      error           // why results are missing at the end
	results  int             // whose heads are still in the buffer
	scratch  []byte

	// What is not written as bytes: settings and some errors cannot be, and columns are
	// only once there are too many heads.
	heads  []head
	errors []error

	// A head says only what differs from the one before it.
	lastAdded, lastTaken head
}

const maxHeads = 256

type head struct {
	settings *types.Settings
	columns  []protocol.Column
}

// NewBuffer returns an empty buffer. explain makes the error for results
// that it could not keep.
func NewBuffer(c Conn, explain func(error) error) *Buffer {
	return &Buffer{c: c, explain: explain}
}

// Err says why results are missing at the end, if some are.
func (b *Buffer) Err() error { return b.err }

// Add reads r to its end and keeps it. Rows are kept only while wanted, which may
// be nil, reports true.
func (b *Buffer) Add(r *Result, wanted func() bool) {
	last, hasColumns := &b.lastAdded, byte(0)
	if r.Columns != nil {
		hasColumns = 1
		switch sameColumns := last.columns != nil && slices.Equal(r.Columns, last.columns); {
		case r.Settings != last.settings, !sameColumns && len(b.heads) < maxHeads:
			b.heads = append(b.heads, head{r.Settings, r.Columns})
			b.put(frameNewHead, nil)
		case !sameColumns:
			b.putMessage(&protocol.RowDescription{Columns: r.Columns})
		}
		*last = head{r.Settings, r.Columns}
	}
	if r.Params != nil {
		b.putMessage(&protocol.ParameterDescription{OIDs: r.Params})
	}
	b.scratch = append(b.scratch[:0], byte(r.Kind), hasColumns)
	if b.put(frameHead, b.scratch); b.err == nil {
		b.results++
	}
	b.addRest(r, wanted)
}

// Divert reads the rest of a result that the caller is in the middle of, which then
// goes on from the buffer. It returns the result as the server ended it. The buffer
// must be empty.
func (b *Buffer) Divert(r *Result) Result {
	r.x.DetachBuffer() // the caller may hold a row
	live := *r
	b.addRest(&live, nil)
	r.buffer, r.Weight = b, 0
	return live
}

func (b *Buffer) addRest(r *Result, wanted func() bool) {
	for body := r.Row(); body != nil; body = r.Row() {
		if wanted == nil || wanted() {
			b.put(protocol.TypeDataRow, body)
		}
	}
	switch server, bare := r.Err.(*session.Error); { //nolint:errorlint // only a bare error can be restored from bytes
	case r.Err == nil:
	case r.Err == ErrAborted: //nolint:errorlint // likewise
		b.put(frameAborted, nil)
	case bare:
		b.putMessage(&protocol.ErrorResponse{Diagnostics: server.Diagnostics})
		b.put(frameSQL, []byte(server.SQL))
	case b.err == nil:
		b.errors = append(b.errors, r.Err)
		b.put(frameOtherError, nil)
	}
	b.scratch = append(b.scratch[:0], r.Tag...)
	b.put(frameEnd, b.scratch)
}

func (b *Buffer) putMessage(m protocol.Message) {
	frame, err := m.Append(b.scratch[:0])
	if b.scratch = frame; err != nil {
		b.lose(err)
		return
	}
	b.put(frame[0], frame[5:])
}

func (b *Buffer) put(typ byte, body []byte) {
	if b.err != nil {
		return
	}
	if b.messages == nil {
		b.messages = b.c.Session().NewBuffer()
	}
	if err := b.messages.Put(typ, body); err != nil {
		b.lose(err)
	}
}

func (b *Buffer) lose(reason error) {
	if b.err == nil {
		b.err = b.explain(reason)
	}
}

// Next moves r to the oldest result, and reports whether there is one. The one
// before it must have been read to its end.
func (b *Buffer) Next(r *Result) bool {
	last := &b.lastTaken
	var params []types.OID
	for b.results > 0 {
		typ, body, err := b.messages.Next()
		switch typ {
		case frameNewHead:
			*last, b.heads = b.heads[0], b.heads[1:]
		case protocol.TypeRowDescription:
			last.columns, err = DecodeColumns(new(protocol.RowDescription), body)
		case protocol.TypeParameterDescription:
			var m protocol.ParameterDescription
			err = m.Decode(body)
			params = m.OIDs
		case frameHead:
			b.results--
			*r = Result{c: b.c, buffer: b, Kind: Kind(body[0]), Params: params, Settings: last.settings, open: true}
			if body[1] == 1 {
				r.Columns = last.columns
			}
			if r.Columns == nil || r.Kind != KindQuery {
				r.Skip()
			}
			return true
		}
		if err != nil {
			b.lose(err)
			b.results = 0
		}
	}
	return false
}

// row is Result.Row for a result that is in the buffer.
func (b *Buffer) row(r *Result) []byte {
	for b.messages.Pending() {
		typ, body, err := b.messages.Next()
		switch typ {
		case 0:
			b.lose(err)
			b.Free()
		case protocol.TypeDataRow:
			return body
		case protocol.TypeErrorResponse:
			r.Err = session.ParseError(body)
		case frameSQL:
			if server := session.ServerError(r.Err); server != nil {
				server.SQL = string(body)
			}
		case frameAborted:
			r.Err = ErrAborted
		case frameOtherError:
			r.Err, b.errors = b.errors[0], b.errors[1:]
		case frameEnd:
			r.open, r.Tag = false, makeTag(body)
			return nil
		}
	}
	if r.open, r.Err = false, b.err; r.Err == nil {
		r.Err = errFreed
	}
	return nil
}

var errFreed = errors.New("the result was dropped before it had been read to its end")

// Free drops the results, and gives back the memory and the file.
func (b *Buffer) Free() {
	if b.messages != nil {
		b.c.Session().Recycle(b.messages)
	}
	*b = Buffer{c: b.c, explain: b.explain, err: b.err}
}
