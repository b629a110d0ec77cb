package query

import (
	"errors"

	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/internal/sqltext"
	"github.com/pqwire/pqwire/internal/valuer"
	"github.com/pqwire/pqwire/protocol"
)

// The buffer is written at this size, so that the server works while the rest
// is being encoded.
const (
	pipeFlushBytes = 32 << 10
	pipeFlushOps   = 4096
)

var errForeignStmt = errors.New("the statement was not prepared in this pipeline")

// A pipeSender is the part of a Pipe that only its sender touches.
type pipeSender struct {
	staged     []pipeOp // appended but not written
	err        error    // why nothing more can be sent
	wrote      bool
	synced     bool // the last write ended with a Sync
	unfinished bool // work was asked for whose Sync has not been written
	groupWorks bool // the open group holds a query
	doomed     bool // the server will skip the rest of the open group

	history   session.History // as it was when the connection was borrowed
	texts     map[string]*pipeText
	textBytes int
	last      *pipeText

	era       uint64
	unnamed   *pipeText // what the unnamed statement is
	names     []string  // for texts that take turns; used again in each era
	namesUsed int
	prepared  map[*PipeStmt]bool // that have a name and are not known to be closed

	// schema counts the queued statements that may change the types of others.
	schema                    uint64
	redefined, groupRedefined bool // there was one in this exchange, in this group
	joinedTx                  bool // there may have been one in a transaction that was open already
	encodingMoved             bool // client_encoding may not be what was last reported

	closeRetired, askRoute bool
	digitsTouched          bool
	digitsEra, digitsAsked uint64

	known statement // stands in for a statement while its arguments are encoded
}

// A PipeStmt is a statement that was prepared in a pipeline.
type PipeStmt struct {
	p      *Pipe
	text   *pipeText
	name   string // empty if it runs as its text does
	schema uint64
	closed bool
}

// enter readies the pipe for a request. Unless it fails, suspend is owed.
func (p *Pipe) enter() error {
	s := &p.send
	p.resume()
	if s.err == nil && p.x == nil {
		if err := p.attach(); err != nil {
			_ = p.stop(err)
		}
	}
	if s.err == nil && p.duplex {
		if err := p.x.Err(); err != nil {
			_ = p.stop(err)
		}
	}
	if s.err != nil {
		s.unfinished = true // so that Close reports it too
		p.suspend()
		return s.err
	}
	if s.closeRetired {
		p.closeRetired()
	}
	return nil
}

func (p *Pipe) stage(op pipeOp) { p.send.staged = append(p.send.staged, op) }

// queue runs add, which appends one request, and writes if enough has gathered.
// If add refuses the request, that fails the group as a server's error would.
func (p *Pipe) queue(kind PipeKind, add func() error) error {
	if err := p.enter(); err != nil {
		return err
	}
	defer p.suspend()
	p.queueHeld(kind, add)
	return nil
}

func (p *Pipe) queueHeld(kind PipeKind, add func() error) {
	s := &p.send
	if kind == PipeQuery {
		s.unfinished, s.groupWorks = true, true
	}
	if s.doomed {
		p.stage(pipeOp{kind: kind})
	} else {
		p.addOrRefuse(kind, add)
	}
	if s.err == nil && (p.x.Unsent() >= pipeFlushBytes || len(s.staged) >= pipeFlushOps) {
		_ = p.flush()
	}
	if s.err != nil {
		_ = p.stop(s.err) // the request's result says so
	}
}

func (p *Pipe) addOrRefuse(kind PipeKind, add func() error) {
	err := errEncoderPanicked
	defer func() {
		if err == nil {
			return
		}
		p.c.args.reset()
		_ = p.x.Parse(&protocol.Parse{SQL: "refused by the client"})
		p.send.doomed = true
		p.stage(pipeOp{kind: kind, detail: &pipeDetail{refusal: err}})
	}()
	err = add()
}

// Query queues a statement. Like the other methods that queue, it adds exactly
// one result unless it fails, which it does only once the pipeline has ended.
func (p *Pipe) Query(sql string, args []any) error {
	return p.queue(PipeQuery, func() error { return p.addQuery(p.textFor(sql), "", args) })
}

// QueryPrepared queues a run of a prepared statement.
func (p *Pipe) QueryPrepared(stmt *PipeStmt, args []any) error {
	return p.queue(PipeQuery, func() error {
		if err := p.checkStmt(stmt); err != nil {
			return err
		}
		if stmt.name == "" || stmt.schema != p.send.schema {
			return p.addQuery(p.textFor(stmt.text.sql), "", args)
		}
		return p.addQuery(stmt.text, stmt.name, args)
	})
}

func (p *Pipe) checkStmt(stmt *PipeStmt) error {
	switch {
	case stmt == nil || stmt.p != p:
		return errForeignStmt
	case stmt.closed:
		return errStmtClosed
	}
	return nil
}

// addQuery appends a run of t, or of the prepared statement if one is named.
func (p *Pipe) addQuery(t *pipeText, name string, args []any) error {
	x, a := p.x, &p.c.args
	if err := p.admit(t, len(args)); err != nil {
		return err
	}
	args, err := valuer.ResolveAll(args)
	if err != nil {
		return err
	}
	if err := p.encode(t, args); err != nil {
		return err
	}
	p.askFacts(t)
	op := pipeOp{kind: PipeQuery, text: t}
	if name == "" {
		if op.described = !p.isParsed(t, a.pinned); op.described {
			if err := p.distrustTypes(t, args); err != nil {
				return err
			}
			if err := p.parse(t, a.pinned); err != nil {
				return err
			}
		}
		name = t.name
	}
	if op.described && a.typed {
		op.detail = &pipeDetail{assumed: t.st.params}
		_ = x.Describe(protocol.KindStatement, name)
	}
	if err := x.Bind(&protocol.Bind{Statement: name, ParamFormats: a.formats, Params: a.values}); err != nil {
		return err
	}
	if op.described && !a.typed {
		_ = x.Describe(protocol.KindPortal, "")
	}
	_ = x.Execute("", 0)
	a.reset()
	p.stage(op)
	if len(args) > 0 {
		p.countRun(t, name)
	}
	p.send.queued(t)
	return nil
}

// Prepare queues the making of a statement. Behind a pooler, unless the mode is
// named, the text is only checked.
func (p *Pipe) Prepare(sql string) (*PipeStmt, error) {
	stmt := &PipeStmt{p: p, text: &pipeText{sql: sql}}
	if err := p.queue(PipePrepare, func() error { return p.addPrepare(stmt) }); err != nil {
		return nil, err
	}
	return stmt, nil
}

func (p *Pipe) addPrepare(stmt *PipeStmt) error {
	s := &p.send
	t := p.newText(p.c.lookup(stmt.text.sql, &s.history))
	stmt.text, stmt.schema = t, s.schema
	named := p.c.session.Options().StatementMode == session.ModeNamed
	if t.info.Kind != sqltext.Plannable {
		return p.addDescribe(PipePrepare, t, "")
	}
	if !named && s.askRoute {
		if err := p.await(PipeQuery, p.appendRouteQuestion()); err != nil {
			return err
		}
	}
	if named || p.direct.Load() {
		stmt.name = p.c.names.next()
		if s.prepared == nil {
			s.prepared = map[*PipeStmt]bool{}
		}
		s.prepared[stmt] = true
	}
	return p.addDescribe(PipePrepare, t, stmt.name)
}

// Describe queues a question about a text.
func (p *Pipe) Describe(sql string) error {
	return p.queue(PipeDescribe, func() error { return p.addDescribe(PipeDescribe, &pipeText{sql: sql}, "") })
}

func (p *Pipe) addDescribe(kind PipeKind, t *pipeText, name string) error {
	if err := p.appendDescribe(t.sql, name); err != nil {
		return err
	}
	p.stage(pipeOp{kind: kind, text: t, described: true})
	return nil
}

func (p *Pipe) appendDescribe(sql, name string) error {
	if err := p.sendSettings().CheckText(sql); err != nil {
		return err
	}
	p.send.unnamed = nil
	if err := p.x.Parse(&protocol.Parse{Name: name, SQL: sql}); err != nil {
		return err
	}
	return p.x.Describe(protocol.KindStatement, name)
}

// CloseStmt queues the end of a prepared statement.
func (p *Pipe) CloseStmt(stmt *PipeStmt) error {
	return p.queue(PipeCloseStmt, func() error {
		if err := p.checkStmt(stmt); err != nil {
			return err
		}
		stmt.closed, p.send.unnamed = true, nil
		delete(p.send.prepared, stmt)
		_ = p.x.Release(protocol.KindStatement, stmt.name)
		p.stage(pipeOp{kind: PipeCloseStmt, text: &pipeText{name: stmt.name}})
		return nil
	})
}

// Sync ends the sync group. With flush it also writes, and an error from that
// is the Sync's result. Only a duplex pipe may leave a Sync unwritten.
func (p *Pipe) Sync(flush bool) error {
	if err := p.enter(); err != nil {
		return err
	}
	defer p.suspend()
	p.appendSync(nil)
	if flush || !p.direct.Load() || p.x.Unsent() >= pipeFlushBytes {
		_ = p.flush()
	}
	return nil
}

func (p *Pipe) appendSync(detail *pipeDetail) {
	s := &p.send
	p.x.Sync()
	p.stage(pipeOp{kind: PipeSync, detail: detail})
	s.endEra()
	if s.groupRedefined { // the group may be rolled back
		s.schema++
	}
	s.doomed, s.groupWorks, s.groupRedefined, s.digitsAsked = false, false, false, 0
}

// Flush writes what is queued.
func (p *Pipe) Flush() error {
	if err := p.enter(); err != nil {
		return err
	}
	defer p.suspend()
	return p.flush()
}

// flush always has the server answer all that was written. Otherwise, after an
// interruption, nothing could be sent to shake those answers loose.
func (p *Pipe) flush() error {
	s, x := &p.send, p.x
	if s.err != nil {
		return p.stop(s.err)
	}
	if len(s.staged) == 0 {
		return nil
	}
	// A transaction pooler may give the backend away at a ReadyForQuery although
	// it has passed on part of the next group, for another client's Sync to commit.
	if s.synced && !p.direct.Load() {
		if err := p.awaitLoad(0); err != nil {
			return err
		}
	}
	if s.synced = !x.InGroup(); !s.synced {
		x.RequestFlush()
	}
	var err error
	if p.duplex {
		err = x.FlushAnnounced(p.announce)
	} else if err = x.Flush(); err == nil {
		p.announce()
	}
	if err != nil {
		return p.stop(err)
	}
	s.wrote, s.unfinished = true, s.groupWorks
	if !p.duplex && p.typesDue.Load() > 0 {
		p.pollForTypes()
	}
	if p.load.Load() > pipeWindow {
		return p.awaitLoad(pipeWindow / 2)
	}
	return nil
}

// awaitLoad holds the sender back until no more than load is unanswered. The
// receiver wakes it at half the window and at zero.
func (p *Pipe) awaitLoad(load int64) error {
	if !p.duplex {
		p.shelveDownTo(load)
	}
	for p.load.Load() > load {
		select {
		case <-p.room:
		case <-p.ctx.Done():
			return p.stop(session.ContextError(p.ctx))
		}
	}
	if p.shelf.err != nil {
		return p.stop(p.shelf.err)
	}
	return nil
}
