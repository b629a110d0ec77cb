package fncall

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/protocol"
)

// A Reply gathers the answer to one call.
type Reply struct {
	// Into, if set, is where the value lands. A longer one breaks the session.
	Into []byte

	// Value is nil for NULL. It lies in Into, or else in memory of its own.
	Value []byte
	// Err is the server's error. It can follow a value, if the commit fails.
	Err error

	answered bool
}

// Receive reads to the end of the reply. Its own error ends the exchange.
func (r *Reply) Receive(x *session.Exchange) error {
	if r.Into != nil && !r.answered && r.Err == nil {
		n, err := x.ReceiveResultInto(r.Into)
		if err != nil {
			return err
		}
		if n > 0 {
			r.Value, r.answered = r.Into[:n], true
		}
	}
	for {
		typ, body, err := x.Receive()
		if done, err := r.accept(x, typ, body, err); done || err != nil {
			return err
		}
	}
}

// Poll is Receive for as much of the reply as has arrived.
func (r *Reply) Poll(x *session.Exchange) (done bool, err error) {
	for !done && err == nil {
		typ, body, receiveErr := x.TryReceive()
		if typ == 0 {
			return false, receiveErr
		}
		done, err = r.accept(x, typ, body, receiveErr)
	}
	return done, err
}

func (r *Reply) accept(x *session.Exchange, typ byte, body []byte, err error) (done bool, _ error) {
	switch typ {
	case 0:
		return false, err
	case protocol.TypeErrorResponse:
		if r.Err == nil {
			r.Err = err
		}
		return false, nil
	case protocol.TypeFunctionCallResponse:
		var m protocol.FunctionCallResponse
		if err = m.Decode(body); err == nil {
			err = r.keep(m.Result)
		}
	case protocol.TypeDataRow:
		var m protocol.DataRow
		if err = m.Decode(body); err == nil && len(m.Values) != 1 {
			err = fmt.Errorf("a function's result has %d columns", len(m.Values))
		} else if err == nil {
			err = r.keep(m.Values[0])
		}
	case protocol.TypeReadyForQuery:
		if done = r.answered || r.Err != nil; !done {
			err = errors.New("a function call ended with no result")
		}
	case protocol.TypeParseComplete, protocol.TypeBindComplete, protocol.TypeCommandComplete:
	default:
		err = fmt.Errorf("message %q came in the reply to a function call", typ)
	}
	if err != nil {
		return false, x.Malformed(err)
	}
	return done, nil
}

func (r *Reply) keep(value []byte) error {
	switch {
	case r.answered:
		return errors.New("a function call has two results")
	case r.Into == nil || value == nil:
		r.Value = bytes.Clone(value)
	case len(value) > len(r.Into):
		return fmt.Errorf("a function returned %d bytes where at most %d were due", len(value), len(r.Into))
	default:
		r.Value = r.Into[:copy(r.Into, value)]
	}
	r.answered = true
	return nil
}
