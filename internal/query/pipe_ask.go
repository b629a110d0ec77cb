package query

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/internal/sqltext"
	"github.com/pqwire/pqwire/types"
)

// sendSettings are the settings that the next request will meet.
func (p *Pipe) sendSettings() *types.Settings {
	s := &p.send
	// With nothing under way, every change has been reported.
	if s.encodingMoved && (len(s.staged) > 0 || p.x.InGroup() || p.load.Load() > 0) {
		return withUnknownCharset(p.c.session.Settings())
	}
	s.encodingMoved = false
	return p.c.session.Settings()
}

// withUnknownCharset lets only ASCII through.
func withUnknownCharset(settings *types.Settings) *types.Settings {
	return settings.With("client_encoding", "changing")
}

// encode fills c.args as Conn.encode does. That would ask the server for a
// missing type out of turn, so it is shown a statement whose missing types are
// zero, and the question is asked here.
func (p *Pipe) encode(t *pipeText, args []any) error {
	c, s := p.c, &p.send
	p.forgetStale()
	if t.schema != s.schema {
		c.forget(t.st)
		t.schema = s.schema
	}
	c.args.reset()
	s.known.hasParams = true
	s.known.params = append(s.known.params[:0], make([]uint32, len(args))...)
	sure := p.sureParams(t)
	for i := range args {
		if i < len(sure) && p.encodeBinary(sure[i], i, args) {
			continue
		}
		s.known.params[i] = c.knownType(t.st, i)
		err := c.encodeOne(p.x, &s.known, i, args)
		if err != nil && s.known.params[i] == 0 && errors.Is(err, types.ErrNeedsType) {
			if s.known.params[i], err = p.askType(t, i); err == nil {
				err = c.encodeOne(p.x, &s.known, i, args)
			}
		}
		if err != nil {
			return err
		}
		if a := &c.args; s.encodingMoved && (len(a.formats) == 0 || a.formats[i] == types.Text || s.known.params[i] != types.ByteaOID) {
			if err := p.sendSettings().CheckText(string(a.values[i])); err != nil && p.send.encodingMoved {
				return fmt.Errorf("argument $%d: %w", i+1, err)
			}
		}
	}
	return nil
}

// knownType is a parameter's type if paramType can tell it without the server, or 0.
func (c *Conn) knownType(st *statement, i int) uint32 {
	if i >= len(st.params) {
		return 0
	}
	oid := st.params[i]
	if oid >= firstUserOID && c.baseTypes[oid] == 0 {
		return 0
	}
	return oid
}

// askType finds out a parameter's type, behind all that is queued.
func (p *Pipe) askType(t *pipeText, i int) (uint32, error) {
	c, st := p.c, t.st
	if !st.hasParams {
		if err := p.appendDescribe(t.sql, ""); err != nil {
			return 0, err
		}
		var params []uint32
		if err := p.await(PipeDescribe, &pipeDetail{sql: t.sql, onParams: func(oids []uint32) { params = oids }}); err != nil {
			return 0, err
		}
		st.params, st.hasParams = params, true
	}
	if i >= len(st.params) {
		return 0, fmt.Errorf("wrong number of arguments: the statement has %d parameters", len(st.params))
	}
	oid := st.params[i]
	if c.knownType(st, i) != 0 {
		return oid, nil
	}
	base := oid
	p.appendOwn(baseTypeSQL, strconv.AppendUint(nil, uint64(oid), 10))
	if err := p.await(PipeQuery, &pipeDetail{onRow: func(row [][]byte) {
		if n, err := strconv.ParseUint(string(slices.Concat(row...)), 10, 32); err == nil {
			base = uint32(n)
		}
	}}); err != nil {
		return 0, err
	}
	if c.baseTypes == nil || len(c.baseTypes) > 1024 {
		c.baseTypes = map[uint32]uint32{}
	}
	c.baseTypes[oid] = base
	return oid, nil
}

func (p *Pipe) appendOwn(sql string, params ...[]byte) {
	p.send.unnamed = nil
	appendUnnamed(p.x, sql, params...)
}

// await stages the driver's own request, which has been appended, and waits for
// its answer. If that is a failure the group has failed, and the receiver makes
// it the result of the next request.
func (p *Pipe) await(kind PipeKind, detail *pipeDetail) error {
	answer, first := make(chan error, 1), detail.done
	detail.done = func(err error) {
		if first != nil {
			first(err)
		}
		answer <- err
	}
	p.stage(pipeOp{kind: kind, detail: detail})
	if err := p.flush(); err != nil {
		return err
	}
	if !p.duplex {
		p.shelveAll()
		return <-answer
	}
	select {
	case err := <-answer:
		return err
	case <-p.ctx.Done():
		return p.stop(session.ContextError(p.ctx))
	}
}

// askFacts puts the questions of flight.appendPrelude in front of t. Nothing
// waits for the answers.
func (p *Pipe) askFacts(t *pipeText) {
	c, s := p.c, &p.send
	plannable := t.info.Kind == sqltext.Plannable
	// For a batch the route only decides on names, which a lone text does not need.
	if s.askRoute && plannable && (!p.batch || len(s.texts) > 1 && c.session.Options().StatementMode == session.ModeAuto) {
		p.stage(pipeOp{kind: PipeQuery, detail: p.appendRouteQuestion()})
	}
	era := s.digitsEra
	if !t.MayReturnRows || s.digitsAsked == era || p.digitsLearnt.Load() == era {
		return
	}
	// A CALL that commits has to be the first of its group.
	alone := !plannable && !p.x.InGroup()
	p.appendOwn(digitsSQL)
	p.stage(pipeOp{kind: PipeQuery, detail: &pipeDetail{onRow: c.learnDigits, done: func(err error) {
		if !p.answered(err) {
			return
		}
		c.askedDigits(p.x, p.receive.unsettled || c.Status() != session.StatusIdle, err)
		p.digitsLearnt.Store(era)
	}}})
	if alone {
		p.x.Sync()
		p.stage(pipeOp{kind: PipeSync, detail: &pipeDetail{done: func(error) {}}})
		_ = p.flush() // if it fails, the results say so
	}
	s.digitsAsked = era
}

func (p *Pipe) appendRouteQuestion() *pipeDetail {
	c := p.c
	p.send.askRoute = false
	p.appendOwn(backendSQL)
	return &pipeDetail{onRow: c.learnBackend, done: func(err error) {
		if p.answered(err) {
			c.askedBackend(err)
			p.direct.Store(c.facts.route == routeDirect)
		}
	}}
}

// answered reports whether one of our questions need not be asked again.
func (p *Pipe) answered(err error) bool {
	return err == nil || isRefusal(err) && p.x != nil
}
