package pgxcompat

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/pqwire/pqwire/types"
)

// A statement is a call's text and arguments, once pgx's options are taken off their front.
type statement struct {
	sql     string
	args    []any
	formats any // of the result, in pqwire's terms; nil unless the caller chose them
}

func (q *querier) statement(ctx context.Context, sql string, args []any) (statement, error) {
	s, err := readOptions(ctx, sql, args)
	s.sql = q.names.text(s.sql)
	return s, err
}

func readOptions(ctx context.Context, sql string, args []any) (s statement, err error) {
	var rewriter pgx.QueryRewriter
options:
	for ; len(args) > 0; args = args[1:] {
		switch option := args[0].(type) {
		case pgx.QueryExecMode: // every mode gives the same results here
		case pgx.QueryResultFormats:
			s.formats = types.ResultFormats(option)
		case pgx.QueryResultFormatsByOID:
			s.formats = types.ResultFormatFunc(func(oid types.OID) types.Format { return option[oid] })
		case pgx.QueryRewriter:
			rewriter = option
		default:
			break options
		}
	}
	if s.sql, s.args = sql, args; rewriter != nil {
		if s.sql, s.args, err = rewriter.RewriteQuery(ctx, nil, sql, args); err != nil {
			err = fmt.Errorf("rewriting the query with %T: %w", rewriter, err)
		}
	}
	return s, err
}

// formatsIn returns the formats that the caller chose, or else those that m prefers.
func (s *statement) formatsIn(m *typeMap) any {
	if s.formats != nil {
		return s.formats
	}
	return m.preferred
}
