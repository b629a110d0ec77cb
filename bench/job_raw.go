package main

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/pqwire/pqwire/bench/internal/raw"
	"github.com/pqwire/pqwire/protocol"
)

const rawSocket = "raw socket"

// A rawJob is a socket on which a job's statements are prepared.
type rawJob struct {
	*raw.Conn
	statements []statement // with BEGIN and COMMIT, if the job has them
	params     [][]uint32
	types      *pgtype.Map
}

func (j job) prepareRaw(e *Env) (*rawJob, error) {
	c, err := e.Raw()
	if err != nil {
		return nil, err
	}
	r := &rawJob{Conn: c, statements: j.statements, types: pgtype.NewMap()}
	if j.together == asTransaction {
		r.statements = slices.Concat([]statement{{sql: "BEGIN"}}, j.statements, []statement{{sql: "COMMIT"}})
	}
	for k, s := range r.statements {
		params, err := c.Describe(fmt.Sprint(k), s.sql)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", s.sql, err)
		}
		r.params = append(r.params, params)
	}
	return r, nil
}

// queue adds statement k of a unit, with binary arguments.
func (r *rawJob) queue(k, unit int, resultFormat int16) error {
	bind := &protocol.Bind{Statement: fmt.Sprint(k), ParamFormats: []int16{1}, ResultFormats: []int16{resultFormat}}
	for a, arg := range r.statements[k].argsOf(unit) {
		value, err := r.types.Encode(r.params[k][a], pgtype.BinaryFormatCode, arg, []byte{})
		if err != nil {
			return err
		}
		bind.Params = append(bind.Params, value)
	}
	r.Queue(bind, &protocol.Execute{})
	return nil
}

// reference does a round on a bare socket, and returns the checksum of each
// statement's rows as the server prints them. No driver's decoder has a part in it.
func (j job) reference(shared *Env) ([]uint32, error) {
	e := &Env{Ctx: shared.Ctx, DSN: shared.directDSN + " timezone=UTC " + j.setting}
	defer e.close()
	j, n := j.sized(shared.N)
	r, err := j.prepareRaw(e)
	if err != nil {
		return nil, err
	}
	digests := make([]digest, len(r.statements))
	for i := range n {
		for k, s := range r.statements {
			if err := r.queue(k, i, 0); err != nil {
				return nil, err
			}
			r.Queue(&protocol.Sync{})
			rows := 0
			err := r.RoundTrip(func(row [][]byte) {
				rows++
				for _, value := range row {
					if digits, ok := bytes.CutPrefix(value, []byte(`\x`)); ok {
						value, _ = hex.AppendDecode(nil, digits) // a failure spoils the checksum
					}
					digests[k].add(value)
				}
			})
			if err = errors.Join(err, checkRows(rows, s.rows)); err != nil {
				return nil, fmt.Errorf("%s: %w", s.sql, err)
			}
		}
	}
	if j.together == asTransaction {
		digests = digests[1:]
	}
	want := make([]uint32, len(j.statements))
	for k, s := range j.statements {
		if s.into[ownFamily] != nil {
			want[k] = digests[k].sum
		}
	}
	return want, nil
}

func checkRows(got, want int) error {
	if got != want {
		return fmt.Errorf("wrong result: %d rows, want %d", got, want)
	}
	return nil
}

// openRaw encodes every request ahead of time, and only counts the rows. BEGIN
// travels with the first statement.
func (j job) openRaw(e *Env) (Round, error) {
	j, n := j.sized(e.N)
	var r *rawJob
	idle := make(chan *raw.Conn, max(1, j.conns))
	for range cap(idle) {
		var err error
		if r, err = j.prepareRaw(e); err != nil {
			return nil, err
		}
		idle <- r.Conn
	}
	requests, want := make([][][]byte, n), 0
	for _, s := range r.statements {
		want += s.rows
	}
	for i := range n {
		for k := range r.statements {
			if err := r.queue(k, i, 1); err != nil {
				return nil, err
			}
			if j.together == asTransaction && k == 0 || j.together == asBatch && k < len(r.statements)-1 {
				continue
			}
			r.Queue(&protocol.Sync{})
			requests[i] = append(requests[i], r.Take())
		}
	}
	return j.round(n, func(_ context.Context, i int) error {
		c := <-idle
		defer func() { idle <- c }()
		rows := 0
		for _, request := range requests[i] {
			if _, err := c.Write(request); err != nil {
				return err
			}
			if err := c.RoundTrip(func([][]byte) { rows++ }); err != nil {
				return err
			}
		}
		return checkRows(rows, want)
	}), nil
}
