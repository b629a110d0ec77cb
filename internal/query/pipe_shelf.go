package query

import (
	"encoding/binary"
	"errors"

	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/internal/spool"
	"github.com/pqwire/pqwire/protocol"
	"github.com/pqwire/pqwire/types"
)

// The shelf is a stream of frames. Beside the protocol's RowDescription,
// ParameterDescription and ErrorResponse, which add to the event that follows,
// it has these.
const (
	frameSettings = 1 + iota // the next of pipeShelf.settings applies
	frameSQL                 // of the ErrorResponse before it
	frameAborted
	frameOtherError // the next of pipeShelf.errors
	frameHead
	frameRow
	frameEnd // plus the PipeKind
)

// A pipeShelf holds results that were read before the caller asked for them. An
// event needs nothing else, so the requests that it answers can be forgotten.
type pipeShelf struct {
	queue    *spool.Queue
	reader   *protocol.Reader
	scratch  []byte
	events   int
	err      error // why events are missing at the end
	skipRows bool  // nobody will read them

	// What cannot be written as bytes, and is rare.
	settings []*types.Settings
	errors   []error

	lastPut, lastTaken pipeEvent // a head says only what differs from the last one

	ends       int   // results put so far
	failure    error // of the first of them that failed
	failedAt   int
	failedKind PipeKind
}

func (s *pipeShelf) pending() bool { return s.events > 0 }

func (s *pipeShelf) put(e *pipeEvent, options *session.Options) {
	if e.part == endPart {
		if e.err != nil && s.failure == nil {
			s.failure, s.failedAt, s.failedKind = e.err, s.ends, e.kind
		}
		s.ends++
	}
	if s.err != nil || s.skipRows && e.part != endPart {
		return
	}
	if s.queue == nil {
		s.queue = spool.New(options.SpoolMemory, options.SpoolLimit)
		s.reader = protocol.NewReader(s.queue)
		s.reader.SetLimit(options.MaxMessageSize)
	}
	out, err := s.appendPreface(s.scratch[:0], e)
	typ := frameEnd + byte(e.kind)
	switch e.part {
	case headPart:
		typ = frameHead
	case rowPart:
		typ = frameRow
	}
	s.scratch = appendFrameHeader(out, typ, len(e.body))
	if err == nil {
		err = s.queue.Reserve(len(s.scratch) + len(e.body))
	}
	if err != nil {
		s.err = lostResults(err)
		return
	}
	if _, err = s.queue.Write(s.scratch); err == nil {
		_, err = s.queue.Write(e.body)
	}
	if s.events++; err != nil {
		s.events, s.err = 0, lostResults(err)
	}
}

func appendFrameHeader(out []byte, typ byte, size int) []byte {
	return binary.BigEndian.AppendUint32(append(out, typ), uint32(size+4))
}

func (s *pipeShelf) appendPreface(out []byte, e *pipeEvent) (_ []byte, err error) {
	last := &s.lastPut
	if e.part == headPart && e.settings != last.settings {
		s.settings, last.settings = append(s.settings, e.settings), e.settings
		out = appendFrameHeader(out, frameSettings, 0)
	}
	if e.columns != nil && (e.part != headPart || len(e.columns) == 0 || len(last.columns) == 0 || &e.columns[0] != &last.columns[0]) {
		last.columns = e.columns
		out, err = (&protocol.RowDescription{Columns: e.columns}).Append(out)
	}
	if e.params != nil && err == nil {
		out, err = (&protocol.ParameterDescription{OIDs: e.params}).Append(out)
	}
	if e.err == nil || err != nil {
		return out, err
	}
	if e.err == ErrAborted { //nolint:errorlint // only the bare error is restored from this
		return appendFrameHeader(out, frameAborted, 0), nil
	}
	if server, bare := e.err.(*session.Error); bare { //nolint:errorlint // likewise
		if with, err := (&protocol.ErrorResponse{Diagnostics: server.Diagnostics}).Append(out); err == nil {
			return append(appendFrameHeader(with, frameSQL, len(server.SQL)), server.SQL...), nil
		}
	}
	s.errors = append(s.errors, e.err)
	return appendFrameHeader(out, frameOtherError, 0), nil
}

func (s *pipeShelf) take(e *pipeEvent) bool {
	*e = pipeEvent{}
	for e.part == noPart {
		typ, body, err := s.reader.Next()
		if err == nil {
			err = s.takeFrame(e, typ, body)
		}
		if err != nil {
			s.events, s.err = 0, lostResults(err)
			return false
		}
	}
	s.events--
	return true
}

func (s *pipeShelf) takeFrame(e *pipeEvent, typ byte, body []byte) (err error) {
	last := &s.lastTaken
	switch typ {
	case frameSettings:
		last.settings, s.settings = s.settings[0], s.settings[1:]
	case protocol.TypeRowDescription:
		last.columns, err = decodeColumns(new(protocol.RowDescription), body, last.columns)
		e.columns = last.columns
	case protocol.TypeParameterDescription:
		var m protocol.ParameterDescription
		err = m.Decode(body)
		e.params = m.OIDs
	case protocol.TypeErrorResponse:
		e.err = session.ParseError(body)
	case frameSQL:
		var server *session.Error
		if errors.As(e.err, &server) {
			server.SQL = string(body)
		}
	case frameAborted:
		e.err = ErrAborted
	case frameOtherError:
		e.err, s.errors = s.errors[0], s.errors[1:]
	case frameHead:
		e.part, e.columns, e.settings = headPart, last.columns, last.settings
	case frameRow:
		e.part, e.body = rowPart, body
	default:
		e.part, e.kind, e.body = endPart, PipeKind(typ-frameEnd), body
	}
	return err
}

func (s *pipeShelf) free() {
	if s.queue != nil {
		s.queue.Reset()
	}
	*s = pipeShelf{err: s.err}
}
