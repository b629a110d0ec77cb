package query

import "github.com/pqwire/pqwire/protocol"

// A PipeResult is the result that its Pipe's receiver is at.
type PipeResult struct {
	p       *Pipe
	kind    PipeKind
	record  Record
	params  []uint32
	tag     CommandTag
	err     error
	open    bool // more rows may follow
	current bool // record holds a row

	groupErr error // the first error of the sync group so far
}

// Next moves to the next result. A duplex pipe waits for its sender; another
// reports false as soon as every request has had its result.
func (p *Pipe) Next() bool {
	p.resume()
	defer p.suspend()
	return p.advance()
}

// Result returns the current result. It is the same object each time.
func (p *Pipe) Result() *PipeResult { return &p.result }

func (p *Pipe) advance() bool {
	r := &p.result
	r.skipRows()
	var e pipeEvent
	if !p.event(&e) {
		return false
	}
	r.p, r.kind, r.params, r.tag, r.err = p, e.kind, e.params, "", nil
	r.record = Record{Conn: p.c, Settings: e.settings, Columns: e.columns, Values: r.record.Values}
	if r.open = e.part == headPart; !r.open {
		r.end(&e)
	}
	return true
}

func (r *PipeResult) end(e *pipeEvent) {
	r.open, r.err = false, e.err
	if len(e.body) > 0 {
		r.tag = TagOf(e.body)
	}
	if r.groupErr == nil {
		r.groupErr = e.err
	}
	if r.kind == PipeSync {
		r.err, r.groupErr = r.groupErr, nil
	}
}

// row returns the body of the next row, or nil at the end.
func (r *PipeResult) row() []byte {
	var e pipeEvent
	if !r.p.event(&e) {
		e = pipeEvent{part: endPart, err: r.p.shelf.err}
	}
	if e.part == rowPart {
		return e.body
	}
	r.end(&e)
	return nil
}

func (r *PipeResult) skipRows() {
	for r.current = false; r.open; {
		r.row()
	}
}

// Next moves to the next row.
func (r *PipeResult) Next() bool {
	if r.current = false; !r.open {
		return false
	}
	r.p.resume()
	defer r.p.suspend()
	body := r.row()
	if body == nil {
		return false
	}
	row := protocol.DataRow{Values: r.record.Values}
	if err := row.Decode(body); err != nil {
		err = r.p.c.session.BreakMalformed(err)
		r.skipRows()
		r.err = err
		return false
	}
	r.record.Values, r.current = row.Values, true
	return true
}

// Finish drops the rows that are left, and says how the request ended.
func (r *PipeResult) Finish() (CommandTag, error) {
	if r.current = false; r.open {
		r.p.resume()
		defer r.p.suspend()
		r.skipRows()
	}
	return r.tag, r.err
}

// Kind says what request this is the result of.
func (r *PipeResult) Kind() PipeKind { return r.kind }

// Description has the result's columns and, for a prepare or a describe, the
// parameters. The slices are shared.
func (r *PipeResult) Description() Description {
	return Description{Params: r.params, Columns: r.record.Columns}
}

// Record returns the current row, which is valid until the next call that moves.
func (r *PipeResult) Record() (*Record, error) {
	switch {
	case r.current:
		return &r.record, nil
	case r.err != nil:
		return nil, r.err
	default:
		return nil, errNoRow
	}
}
