package pgxcompat

import (
	"cmp"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/pqwire/pqwire/conn"
)

// A row is a pgx.Row whose result is still being read.
type row rows

func (first *row) Scan(dest ...any) error {
	r := (*rows)(first)
	defer r.Close() // a Scanner may panic
	if !r.Next() {
		return cmp.Or(r.err, pgx.ErrNoRows)
	}
	return r.scanOnly(dest)
}

// A heldRow is a pgx.Row whose statement has ended. On a shared connection that is much
// cheaper than rows, which have to be set aside.
type heldRow struct {
	native conn.Row
	rows   rows
	byMap  bool
}

func (h *heldRow) Scan(dest ...any) error {
	r := &h.rows
	defer r.Close()
	decoded := false
	err := h.native.ScanRaw(func(columns []conn.Column, values [][]byte) error {
		decoded, r.values, r.current = true, values, true
		r.describe(columns, h.byMap)
		return r.scanOnly(dest)
	})
	switch {
	case decoded:
		return err
	case err == conn.ErrNoRows: //nolint:errorlint // wrapped, it is a Valuer's
		return pgx.ErrNoRows
	}
	return translate(err)
}

// scanOnly scans the current row, and closes the rows.
func (r *rows) scanOnly(dest []any) error {
	for _, d := range dest {
		if _, borrows := d.(*pgtype.DriverBytes); borrows {
			r.fail(errors.New("a pgtype.DriverBytes would outlive the row of a QueryRow: use Query, or a []byte"))
		}
	}
	_ = r.Scan(dest...) // r keeps the error
	r.Close()
	return r.err
}
