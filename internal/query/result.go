package query

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/protocol"
	"github.com/pqwire/pqwire/types"
)

// A CommandTag is the server's summary of a statement, such as "INSERT 0 2".
type CommandTag string

// RowsAffected is the count at the end of the tag, or 0 if it has none.
func (t CommandTag) RowsAffected() int64 {
	n, _ := strconv.ParseInt(string(t[strings.LastIndexByte(string(t), ' ')+1:]), 10, 64)
	return n
}

// TagOf returns the tag in the body of a CommandComplete that Receive returned.
func TagOf(body []byte) CommandTag {
	tag := body[:len(body)-1]
	for _, common := range [...]string{"SELECT 1", "INSERT 0 1", "UPDATE 1", "DELETE 1", "SELECT 0", "BEGIN", "COMMIT"} {
		if string(tag) == common {
			return CommandTag(common) // saves an allocation
		}
	}
	return CommandTag(tag)
}

// A result reads the replies to one request, a result set at a time.
type result struct {
	c        *Conn
	x        *session.Exchange // nil once closed
	sql      string
	settings *types.Settings
	simple   bool
	portal   *Portal
	span     Span

	columns []protocol.Column
	inSet   bool   // the current set has not ended
	peeked  []byte // its first row, read early so that errors show early
	tag     CommandTag

	nextColumns []protocol.Column // of a further set, once the current one has ended
}

func (r *result) peek() (err error) {
	r.peeked, err = r.row()
	return err
}

// row returns the body of the current set's next row, or nil at its end.
func (r *result) row() ([]byte, error) {
	if body := r.peeked; body != nil {
		r.peeked = nil
		return body, nil
	}
	if !r.inSet {
		return nil, nil
	}
	typ, body, err := r.x.Receive()
	if typ == protocol.TypeDataRow {
		if r.columns == nil || len(body) < 2 || int(body[0])<<8|int(body[1]) != len(r.columns) {
			return nil, r.x.Malformed(fmt.Errorf("a row does not have the %d fields that were described", len(r.columns)))
		}
		return body, nil
	}
	r.inSet = false
	switch {
	case err != nil:
		return nil, err
	case isCopyStart(typ):
		return nil, strayCopy(typ)
	case typ == protocol.TypeCommandComplete:
		r.tag = TagOf(body)
	}
	if r.portal != nil && typ != protocol.TypePortalSuspended {
		r.portal.done = true
	}
	if r.simple {
		return nil, r.seekSet()
	}
	return nil, nil
}

// seekSet reads a simple query's replies up to its next result set, or its end.
func (r *result) seekSet() error {
	for {
		typ, body, err := r.x.Receive()
		switch {
		case err != nil:
			return err
		case isCopyStart(typ):
			return strayCopy(typ)
		case typ == protocol.TypeCommandComplete:
			r.tag = TagOf(body)
		case typ == protocol.TypeRowDescription:
			if r.nextColumns, err = decodeColumns(new(protocol.RowDescription), body, nil); err != nil {
				return r.x.Malformed(err)
			}
			return nil
		case typ == protocol.TypeReadyForQuery:
			return nil
		}
	}
}

// takeSet moves on to the set that seekSet found, if it found one.
func (r *result) takeSet() bool {
	if r.nextColumns == nil {
		return false
	}
	r.columns, r.nextColumns, r.inSet, r.tag = r.nextColumns, nil, true, ""
	return true
}

func (r *result) skipSet() error {
	for {
		if body, err := r.row(); body == nil {
			return err
		}
	}
}

// finish reads to the end, so that the statement completes and its tag is
// known, and closes.
func (r *result) finish(err error) error {
	for err == nil {
		if err = r.skipSet(); !r.takeSet() {
			break
		}
	}
	return r.close(err)
}

func (r *result) close(err error) error {
	x := r.x
	r.x, r.inSet, r.peeked, r.nextColumns = nil, false, nil, nil
	if err != nil && (errors.Is(err, ErrCopyOut) || errors.Is(err, ErrCopyBoth)) {
		return r.span.End(r.tag, x.Abort(err))
	}
	return r.span.End(r.tag, r.c.Annotate(x.Close(err), r.sql))
}

// Annotate gives a server's error the SQL that it is about.
func (c *Conn) Annotate(err error, sql string) error {
	if err == nil {
		return nil
	}
	// An error that ended the session is shared by all later calls.
	if e := session.ServerError(err); e != nil && e.SQL == "" && c.session.Err() == nil && !session.SafeToRetry(err) {
		e.SQL = sql
		if e.Code == codeReadOnly {
			c.unchecked.Store(true)
		}
	}
	return err
}

func strayCopy(typ byte) error {
	switch typ {
	case protocol.TypeCopyInResponse:
		return ErrCopyIn
	case protocol.TypeCopyOutResponse:
		return ErrCopyOut
	default:
		return ErrCopyBoth
	}
}
