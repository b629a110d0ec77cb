package protocol

import (
	"slices"
	"testing"

	pg "github.com/jackc/pgproto3/v2"
)

func BenchmarkReadRow(b *testing.B) {
	rows := slices.Repeat(encode(b, &DataRow{slices.Repeat([][]byte{[]byte("1234")}, 5)}), 10_000)
	b.Run("pqwire", func(b *testing.B) {
		r := NewReader(looping(rows))
		var row DataRow
		for b.Loop() {
			_, body, _ := r.Next()
			if err := row.Decode(body); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("pgproto3", func(b *testing.B) {
		r := pg.NewFrontend(pg.NewChunkReader(looping(rows)), nil)
		for b.Loop() {
			if _, err := r.Receive(); err != nil {
				b.Fatal(err)
			}
		}
	})
}
