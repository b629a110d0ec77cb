package conn_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
)

func TestErrorCarriesEveryField(t *testing.T) {
	c := open(t, pgtest.DSN(t))
	_, err := c.Exec(t.Context(), `DO $$BEGIN RAISE 'm' USING ERRCODE = 'P1234', DETAIL = 'd', HINT = 'h',
		SCHEMA = 's', TABLE = 't', COLUMN = 'c', DATATYPE = 'y', CONSTRAINT = 'k'; END$$`)
	e := serverError(t, err)
	assert.Equal(t, []string{"ERROR", "m", "d", "h", "s", "t", "c", "y", "k", "pl_exec.c", "exec_stmt_raise"},
		[]string{e.Severity, e.Message, e.Detail, e.Hint, e.Schema, e.Table, e.Column, e.DataType, e.Constraint, e.File, e.Routine})
	assert.Contains(t, e.Where, "at RAISE")
	assert.Positive(t, e.Line)
	assert.Equal(t, "ERROR: m (SQLSTATE P1234)", err.Error())
	assert.Empty(t, e.Excerpt())
	assert.False(t, conn.SafeToRetry(err))
}

func TestErrorPointsAtItsPlace(t *testing.T) {
	c := open(t, pgtest.DSN(t))
	for _, tc := range []struct {
		sql, excerpt string
		line, column int
	}{
		{"SELECT 'é🐘',\r\n\t'é', nope\nLIMIT 1", "LINE 2: \t'é', nope\n        \t     ^", 2, 7},
		{"SELECT 1;\nSELECT 1 +", "LINE 2: SELECT 1 +\n                  ^", 2, 11},
		{"SELEC", "LINE 1: SELEC\n        ^", 1, 1},
	} {
		_, err := c.Exec(t.Context(), tc.sql)
		var e *conn.Error
		if assert.ErrorAs(t, err, &e) {
			line, column := e.LineColumn()
			assert.Equal(t, []int{tc.line, tc.column}, []int{line, column})
			assert.Equal(t, tc.excerpt, e.Excerpt())
		}
	}
}

func TestQuotedTextReadsBackWhole(t *testing.T) {
	c := open(t, pgtest.DSN(t))
	text := rapid.StringOfN(rapid.RuneFrom([]rune("a\"'\\;$1-/* \né")), 1, 20, -1)
	for _, conforming := range []string{"on", "off"} {
		run(t, c, "SET standard_conforming_strings = "+conforming)
		for seed := range 100 {
			s := text.Example(seed)
			rows, err := c.Query(t.Context(), "SELECT"+conn.QuoteLiteral(s)+" || $1 AS "+conn.QuoteIdentifier(s), "")
			if assert.NoError(t, err, s) {
				assert.Equal(t, s, rows.Columns()[0].Name)
				assert.Equal(t, []string{s}, column[string](t, rows))
			}
		}
	}
	assert.Equal(t, `"a.b"."c"`, conn.QuoteIdentifier("a.b", "c"))
}
