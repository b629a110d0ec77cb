package parity_test

import (
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/compat/internal/libpq"
	"github.com/pqwire/pqwire/conn"
	pgcopy "github.com/pqwire/pqwire/copy"
	"github.com/pqwire/pqwire/fastpath"
	"github.com/pqwire/pqwire/pipeline"
	"github.com/pqwire/pqwire/types"
)

// driver is pqwire.
type driver struct {
	t *testing.T
	c *conn.Conn
}

func (d driver) txStatus() byte               { return byte(d.c.TxStatus()) }
func (d driver) parameter(name string) string { return d.c.Parameter(name) }

func columnsOf(columns []conn.Column) (all []libpq.Column) {
	for _, c := range columns {
		all = append(all, libpq.Column{
			Name: c.Name, Table: c.TableOID, Type: c.TypeOID, Attribute: int(c.Attribute), Modifier: int(c.TypeModifier),
		})
	}
	return all
}

// readSet scans into strings, so that binary results are held to the server's text.
func (d driver) readSet(rows interface {
	Columns() []conn.Column
	Next() bool
	Scan(...any) error
},
) set {
	s := set{Columns: columnsOf(rows.Columns())}
	for rows.Next() {
		row, dest := make([]*string, len(s.Columns)), make([]any, len(s.Columns))
		for i := range row {
			dest[i] = &row[i]
		}
		require.NoError(d.t, rows.Scan(dest...))
		s.Rows = append(s.Rows, row)
	}
	return s
}

func (d driver) query(sql string, args ...*string) (o outcome) {
	values := make([]any, len(args))
	for i, arg := range args {
		values[i] = arg
	}
	rows, err := d.c.Query(d.t.Context(), sql, values...)
	if err != nil {
		return failure(d.t, o, err)
	}
	for more := rows.Columns() != nil; more; more = rows.NextResultSet() {
		// libpq drops the rows of a statement that fails part-way.
		if s := d.readSet(rows); rows.CommandTag() != "" {
			o.Sets = append(o.Sets, s)
		}
	}
	err = rows.Close()
	o.Tag = rows.CommandTag().String()
	return failure(d.t, o, err)
}

func (d driver) describe(sql string) outcome {
	description, err := d.c.Describe(d.t.Context(), sql)
	o := outcome{Params: append([]uint32(nil), description.Params...)}
	if description.Columns != nil {
		o.Sets = []set{{Columns: columnsOf(description.Columns)}}
	}
	return failure(d.t, o, err)
}

func (d driver) copyIn(sql, data string) outcome {
	n, err := pgcopy.From(d.t.Context(), d.c, sql, strings.NewReader(data))
	return failure(d.t, outcome{Tag: fmt.Sprint("COPY ", n)}, err)
}

func (d driver) copyOut(sql string) outcome {
	var data strings.Builder
	n, err := pgcopy.To(d.t.Context(), d.c, sql, &data)
	return failure(d.t, outcome{Tag: fmt.Sprint("COPY ", n), Data: data.String()}, err)
}

func (d driver) call(oid uint32, arg int32) outcome {
	// With raw values the function is not looked up first, just as PQfn does not.
	value := fastpath.Value{Format: types.Binary}
	raw := fastpath.Binary(binary.BigEndian.AppendUint32(nil, uint32(arg)))
	if err := fastpath.Do(d.t.Context(), d.c, fastpath.ByOID(oid), &value, raw); err != nil {
		return failure(d.t, outcome{}, err)
	}
	return outcome{Data: strconv.Itoa(int(binary.BigEndian.Uint32(value.Data)))}
}

func (d driver) pipeline(groups ...[]string) (all []outcome) {
	p, err := pipeline.Start(d.t.Context(), d.c)
	require.NoError(d.t, err)
	for _, group := range groups {
		for _, sql := range group {
			require.NoError(d.t, p.Query(sql))
		}
		require.NoError(d.t, p.Sync())
	}
	for p.Next() {
		var o outcome
		result := p.Result()
		s := d.readSet(result)
		tag, err := result.Finish()
		if o.Tag = tag.String(); err == nil && s.Columns != nil {
			o.Sets = []set{s}
		}
		all = append(all, failure(d.t, o, err))
	}
	require.NoError(d.t, p.Close())
	return all
}

func (d driver) cancel(sql string, started func()) outcome {
	done := make(chan error)
	go func() {
		_, err := d.c.Exec(d.t.Context(), sql)
		done <- err
	}()
	started()
	require.NoError(d.t, d.c.Cancel(d.t.Context()))
	return failure(d.t, outcome{}, <-done)
}
