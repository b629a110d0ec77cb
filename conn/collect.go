package conn

import (
	"cmp"
	"iter"
	"slices"
)

// All yields each row as a T, and then the error if there is one. It takes the
// results of Query as they are, and closes the rows when the loop ends:
//
//	for user, err := range conn.All[User](c.Query(ctx, "SELECT id, name FROM users")) {
//
// If T is a struct, or a pointer to one, each column goes to the exported field
// with that name in its `db` tag, or else to the one that has that name apart
// from case and underscores. Fields of embedded structs count, and `db:"-"` hides
// a field. A column without a field is an error, and under [Strict] so is a field
// without a column. A [Map] takes every column. Any other T, and a struct
// with no field for the only column, takes that column as Scan would. A JSON
// object that has keys, but none for a field of that struct, is an error too.
func All[T any](rows *Rows, err error) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var zero T
		if err := cmp.Or(err, rows.Err()); err != nil {
			yield(zero, err)
			return
		}
		defer rows.Close()
		row := new(T)
		scan, err := scanner(row, rows)
		for err == nil && rows.Next() {
			if err = scan(); err == nil && !yield(*row, nil) {
				return
			}
		}
		if closeErr := rows.Close(); err == nil {
			err = closeErr
		}
		if err != nil {
			yield(zero, err)
		}
	}
}

// Collect returns every row, read as [All] does.
func Collect[T any](rows *Rows, err error) ([]T, error) {
	all := []T{}
	for row, err := range All[T](rows, err) {
		if err != nil {
			return nil, err
		}
		// Left to append's small steps, a long result would be copied five times over.
		if len(all) == cap(all) {
			all = slices.Grow(all, len(all))
		}
		all = append(all, row)
	}
	return all, nil
}

// One returns the only row, read as [All] does, or else [ErrNoRows] or [ErrTooManyRows].
func One[T any](rows *Rows, err error) (T, error) {
	var only, zero T
	found := false
	for row, err := range All[T](rows, err) {
		switch {
		case err != nil:
			return zero, err
		case found:
			return zero, ErrTooManyRows
		}
		only, found = row, true
	}
	if !found {
		return zero, ErrNoRows
	}
	return only, nil
}
