package query

import (
	"fmt"
	"slices"

	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/protocol"
	"github.com/pqwire/pqwire/types"
)

// A pipePart is a piece of a result. Only one that has rows comes in several.
type pipePart uint8

const (
	noPart pipePart = iota
	headPart
	rowPart
	endPart
)

// A pipeEvent is a part of a result, with all that is needed to read it later.
type pipeEvent struct {
	part     pipePart
	kind     PipeKind
	body     []byte // of a DataRow or a CommandComplete; borrowed
	err      error
	columns  []protocol.Column
	params   []uint32
	settings *types.Settings
}

// A pipeReceiver is the part of a Pipe that only its receiver touches.
type pipeReceiver struct {
	ops     []pipeOp // ops[next] is being answered
	next    int
	started bool
	params  []uint32

	settings *types.Settings // for the rows of ops[next]
	// The server reports changed settings only at the end of a group.
	unsettled, charsetMoved bool

	skipping bool  // the server discards everything up to the Sync
	blame    error // of the driver's own request, for the next result to report
	lost     error // no more replies will come
	lent     bool  // the caller may hold a row in the read buffer

	polling, dry bool // do not wait for a reply; none had come

	yield func() error // Pipe.yield, bound once
}

// front returns the oldest unanswered request. With wait, it is nil only once
// the sender has finished.
func (p *Pipe) front(wait bool) *pipeOp {
	r := &p.receive
	for r.next == len(r.ops) {
		clear(r.ops)
		p.mu.Lock()
		r.ops, p.written, r.next = p.written, r.ops[:0], 0
		ended := p.sendingEnded
		p.mu.Unlock()
		if len(r.ops) == 0 {
			if !wait || ended {
				return nil
			}
			<-p.work
		}
	}
	return &r.ops[r.next]
}

// pump reads the next part of op's result into e. For the driver's own request
// it reads all and leaves e empty.
func (p *Pipe) pump(op *pipeOp, e *pipeEvent) {
	r, detail := &p.receive, op.detail
	*e = pipeEvent{part: endPart, kind: op.kind}
	switch {
	case detail != nil && detail.dropped != nil:
		e.err = detail.dropped
	case r.lost != nil:
		e.err = r.lost
	case r.skipping && op.kind != PipeSync:
		e.err = ErrAborted
		p.x.Owed() // has the ledger let go of what is skipped
	default:
		if p.read(op, e); e.part != endPart {
			return
		}
	}
	if op.hidden() {
		if e.part = noPart; r.blame == nil && e.err != ErrAborted { //nolint:errorlint // set just above
			r.blame = e.err
		}
		if op.kind == PipeSync {
			r.blame = nil
		}
		detail.done(e.err)
	} else if r.blame != nil {
		e.err, r.blame = r.blame, nil
	}
	if op.kind == PipeCloseStmt && e.err != nil && op.text != nil {
		p.c.retire(op.text.name)
	}
	weight := op.weight()
	r.next, r.started, r.params = r.next+1, false, nil
	if left := p.load.Add(-weight); left == 0 || left <= pipeWindow/2 && left+weight > pipeWindow/2 {
		wake(p.room)
	}
}

// start does what has to wait until the replies to all earlier requests are in.
func (p *Pipe) start(op *pipeOp) {
	r, t := &p.receive, op.text
	r.started = true
	if op.kind != PipeQuery || t == nil {
		return
	}
	p.x.Expect(t.info.TxCommands)
	r.settings = p.c.Sending(&t.info)
	r.unsettled = r.unsettled || t.info.ChangesSettings || t.info.NamesFloatDigits || t.ControlsTx
	r.charsetMoved = r.charsetMoved || t.mayMoveCharset()
}

func (p *Pipe) read(op *pipeOp, e *pipeEvent) {
	r, x := &p.receive, p.x
	if !r.started {
		p.start(op)
	}
	for {
		var typ byte
		var body []byte
		var err error
		if r.polling && e.err == nil { // an error in e would be lost by returning
			typ, body, err = x.TryReceive()
		} else {
			typ, body, err = x.Receive()
		}
		if r.dry = typ == 0 && err == nil; r.dry {
			e.part = noPart
			return
		}
		if typ == 0 {
			r.lost, e.err = err, err
			return
		}
		complete, malformed := p.take(op, e, typ, body, err)
		if malformed != nil {
			r.lost = x.Malformed(malformed)
			e.part, e.err = endPart, r.lost
			return
		}
		if complete {
			return
		}
	}
}

// take enters one reply to op in e, and reports whether e is complete. The
// ledger has vouched for the order of the replies.
func (p *Pipe) take(op *pipeOp, e *pipeEvent, typ byte, body []byte, failure error) (complete bool, malformed error) {
	r, t, detail := &p.receive, op.text, op.detail
	if typ == protocol.TypeErrorResponse {
		p.fail(op, e, failure)
		return op.kind != PipeSync, nil
	}
	if detail != nil && detail.refusal != nil {
		return false, nil // a reply to what was appended before the refusal
	}
	switch typ {
	case protocol.TypeBindComplete:
		if t != nil && !op.described && t.columns != nil {
			p.head(t, e)
			return true, nil
		}
	case protocol.TypeDataRow:
		return takeRow(op, e, body)
	case protocol.TypeCommandComplete:
		e.body = body
		return true, nil
	case protocol.TypeEmptyQueryResponse:
		return true, nil
	case protocol.TypeCloseComplete:
		return op.kind == PipeCloseStmt, nil
	case protocol.TypeParameterDescription:
		return false, p.takeParams(op, body)
	case protocol.TypeRowDescription, protocol.TypeNoData:
		return p.takeColumns(op, e, typ, body)
	case protocol.TypeReadyForQuery:
		r.skipping, r.unsettled, r.charsetMoved = false, false, false
		// The end of the group may have undone a SET that was asked about.
		p.c.facts.digitsKnown = p.c.facts.digitsKnown && !p.c.facts.digitsTouched
		return true, nil
	case protocol.TypeParseComplete:
	default:
		return false, fmt.Errorf("message %q has no place in a pipeline", typ)
	}
	return false, nil
}

func (p *Pipe) fail(op *pipeOp, e *pipeEvent, err error) {
	p.receive.skipping = true
	var sql string
	if op.text != nil {
		sql = op.text.sql
	}
	if detail := op.detail; detail != nil {
		switch {
		case detail.refusal != nil:
			err = detail.refusal
		case detail.assumed != nil && hasClass(err, "0A", "42", "22", "08"):
			p.doubt(op.text.st)
		case op.hidden():
			sql = detail.sql
		}
	}
	if e.err == nil {
		e.err = p.c.Annotate(err, sql)
	}
}

func takeRow(op *pipeOp, e *pipeEvent, body []byte) (complete bool, malformed error) {
	if op.hidden() {
		var row protocol.DataRow
		err := row.Decode(body)
		if err == nil && op.detail.onRow != nil {
			op.detail.onRow(row.Values)
		}
		return false, err
	}
	columns := op.text.columns
	if columns == nil || len(body) < 2 || int(body[0])<<8|int(body[1]) != len(columns) {
		return false, fmt.Errorf("a row does not have the %d fields that were described", len(columns))
	}
	e.part, e.body = rowPart, body
	return true, nil
}

func (p *Pipe) takeParams(op *pipeOp, body []byte) error {
	var m protocol.ParameterDescription
	if err := m.Decode(body); err != nil {
		return err
	}
	p.receive.params = m.OIDs
	switch detail := op.detail; {
	case detail == nil:
	case detail.onParams != nil:
		detail.onParams(m.OIDs)
	case !slices.Equal(detail.assumed, m.OIDs):
		p.doubt(op.text.st)
	}
	return nil
}

func (p *Pipe) takeColumns(op *pipeOp, e *pipeEvent, typ byte, body []byte) (complete bool, malformed error) {
	t := op.text
	if t == nil {
		return true, nil
	}
	if typ == protocol.TypeNoData {
		t.columns = nil
	} else if t.columns, malformed = decodeColumns(&p.c.description, body, t.columns); malformed != nil {
		return false, malformed
	}
	if op.kind != PipeQuery {
		e.columns, e.params = t.columns, p.receive.params
		return true, nil
	}
	if t.columns != nil {
		p.head(t, e)
	}
	return t.columns != nil, nil
}

func (p *Pipe) head(t *pipeText, e *pipeEvent) {
	r := &p.receive
	e.part, e.columns, e.settings = headPart, t.columns, r.settings
	if r.unsettled {
		e.settings = e.settings.Unsettled()
	}
	if r.charsetMoved {
		e.settings = withUnknownCharset(e.settings)
	}
}

// shelveAll reads every reply that is owed into the shelf.
func (p *Pipe) shelveAll() { p.shelveDownTo(0) }

func (p *Pipe) shelveDownTo(load int64) {
	p.keepLent()
	for p.load.Load() > load {
		p.shelveOne()
	}
}

func (p *Pipe) shelveOne() {
	var e pipeEvent
	if p.pump(p.front(false), &e); e.part != noPart {
		p.shelf.put(&e, p.c.session.Options())
	}
}

func (p *Pipe) keepLent() {
	if p.receive.lent && p.x != nil {
		p.x.DetachBuffer()
		p.receive.lent = false
	}
}

// event fills e with the next part of a result, and reports whether there is one.
func (p *Pipe) event(e *pipeEvent) bool {
	for {
		if p.shelf.pending() {
			return p.shelf.take(e)
		}
		if p.shelf.err != nil {
			return false
		}
		op := p.front(p.duplex)
		switch {
		case op != nil:
			if p.pump(op, e); e.part != noPart {
				p.receive.lent = e.part == rowPart
				return true
			}
		case p.duplex || len(p.send.staged) == 0:
			return false
		default:
			_ = p.flush() // if it fails, the results say so
		}
	}
}

// lostResults is the error for results that could not be kept.
func lostResults(reason error) error {
	return fmt.Errorf("results of the pipeline were lost, so read them sooner or raise spool_limit: %w; %w", reason, session.ErrOutcomeUnknown)
}
