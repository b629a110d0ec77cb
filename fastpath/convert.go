package fastpath

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pqwire/pqwire/internal/fncall"
	"github.com/pqwire/pqwire/internal/query"
	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/internal/sqltext"
	"github.com/pqwire/pqwire/internal/usertype"
	"github.com/pqwire/pqwire/types"
)

const (
	// A batch ends at either size, which bounds the memory for encoded arguments.
	batchCalls = 4096
	batchBytes = 4 << 20

	setConfigOID          = 2078
	codeUndefinedFunction = "42883"
)

// A batch is a run of calls that are encoded, then sent, then decoded.
type batch struct {
	c        *query.Conn
	requests []request

	// What the requests' slices point into.
	arena   []byte
	args    [][]byte
	formats []int16

	changes sqltext.Change // by the last call, if that is set_config

	described []types.OID // the composites that were described for this batch

	last lookup // serves a run of calls to one function
}

// A lookup is a question to batch.define, and its answer.
type lookup struct {
	f     Func
	typed bool
	def   *definition
	err   error
}

// A request is a call as it goes to the server, and its outcome.
type request struct {
	def     *definition
	args    [][]byte
	formats []int16
	format  types.Format // of the result

	reply    fncall.Reply    // its Err is also why the call was not sent or not answered
	settings *types.Settings // those in force when the reply ended
}

// prepare encodes the first of the calls, and as many more as belong with it.
func (b *batch) prepare(ctx context.Context, calls []Call) {
	calls = calls[:min(len(calls), batchCalls)]
	*b = batch{c: b.c, requests: slices.Grow(b.requests[:0], len(calls)), arena: b.arena[:0], args: b.args[:0], formats: b.formats[:0]}
	// Arguments are encoded for the settings in force, so set_config ends a batch.
	for i := 0; i < len(calls) && len(b.arena) < batchBytes && b.changes == 0; i++ {
		b.requests = append(b.requests, request{})
		if err := b.encode(ctx, &b.requests[i], &calls[i]); err != nil {
			b.requests[i].reply.Err = session.NotRun(err)
		}
	}
}

func (b *batch) encode(ctx context.Context, r *request, call *Call) (err error) {
	if r.def, err = b.define(ctx, call); err != nil {
		return err
	}
	if r.def.described && len(call.Args) != len(r.def.ArgTypes) {
		return fmt.Errorf("wrong number of arguments: it takes %d, but %d were given", len(r.def.ArgTypes), len(call.Args))
	}
	settings := b.c.State().Settings()
	first := len(b.args)
	for i, arg := range call.Args {
		value, raw := rawArgument(arg)
		if !raw {
			if value, err = b.encodeArgument(ctx, settings, r.def.argBases[i], arg); err != nil {
				return fmt.Errorf("argument %d: %w", i+1, err)
			}
		} else if err := checkFormat(value.Format); err != nil {
			return fmt.Errorf("argument %d: %w", i+1, err)
		}
		b.args, b.formats = append(b.args, value.Data), append(b.formats, value.Format)
	}
	r.args, r.formats = b.args[first:], b.formats[first:]

	switch dest := call.Dest.(type) {
	case nil: // text, which every type has
	case *Value:
		if dest == nil {
			return errors.New("the destination is a nil *Value")
		}
		r.format = dest.Format
	default:
		r.format = settings.ResultFormat(r.def.result)
	}
	if r.def.OID == setConfigOID && len(r.args) > 0 {
		b.changes = sqltext.SettingChange(string(r.args[0]))
	}
	return checkFormat(r.format)
}

func (b *batch) encodeArgument(ctx context.Context, settings *types.Settings, oid types.OID, arg any) (Value, error) {
	if usertype.NeedsShape(oid, arg) && !slices.Contains(b.described, oid) { // another session may have altered it
		if err := b.c.RefreshShape(ctx, oid); err != nil {
			return Value{}, err
		}
		b.described = append(b.described, oid)
	}
	if b.arena == nil {
		b.arena = make([]byte, 0, 64) // so that an empty value is not nil
	}
	out, format, null, err := settings.Encode(b.arena, oid, arg)
	if err != nil || null {
		return Value{}, err
	}
	value := Value{Format: format, Data: out[len(b.arena):]}
	b.arena = out
	return value, nil
}

// rawArgument returns an argument that is the same whatever its type.
func rawArgument(arg any) (value Value, ok bool) {
	switch arg := arg.(type) {
	case nil:
		return Value{}, true
	case Value:
		return arg, true
	case *Value:
		if arg != nil {
			value = *arg
		}
		return value, true
	}
	return Value{}, false
}

func checkFormat(format types.Format) error {
	if format != types.Text && format != types.Binary {
		return fmt.Errorf("format %d is neither types.Text nor types.Binary", format)
	}
	return nil
}

// define looks the call's function up, unless its OID is all that the call needs.
func (b *batch) define(ctx context.Context, call *Call) (*definition, error) {
	last := &b.last
	if typed := b.needsTypes(call); last.def == nil && last.err == nil || last.f != call.Func || last.typed != typed {
		*last = lookup{f: call.Func, typed: typed}
		if typed {
			last.def, last.err = define(ctx, b.c, call.Func)
		} else {
			last.def = &definition{Function: fncall.Function{OID: call.Func.oid}}
		}
	}
	return last.def, last.err
}

func (b *batch) needsTypes(call *Call) bool {
	if _, raw := call.Dest.(*Value); !raw && call.Dest != nil {
		return true
	}
	for _, arg := range call.Args {
		if _, raw := rawArgument(arg); !raw {
			return true
		}
	}
	return call.Func.signature != "" || b.c.Options().DisableFastpath
}

// deliver stores a request's result in its call's destination.
func (b *batch) deliver(r *request, call *Call) error {
	if err := r.reply.Err; err != nil {
		// Another session may have replaced the function. The same code can come
		// from inside it, so the call is not repeated.
		if e := session.ServerError(err); e != nil && e.Code == codeUndefinedFunction {
			query.Attachment[catalog](b.c).put(call.Func, nil)
		}
		return err
	}
	switch dest := call.Dest.(type) {
	case nil:
	case *Value:
		dest.Data = r.reply.Value
	default:
		if err := r.settings.Decode(r.def.result, r.format, r.reply.Value, dest); err != nil {
			return fmt.Errorf("it ran, but its result was refused: %w", err)
		}
	}
	return nil
}
