package pgxapps

import (
	"errors"
	"testing"
	"time"

	"github.com/georgysavva/scany/v2/pgxscan"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/pgvector/pgvector-go"
	pgxvector "github.com/pgvector/pgvector-go/pgx"
	"github.com/stretchr/testify/require"
	"gorm.io/driver/postgres"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/pqwire/pqwire/internal/testing/cluster"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/pgxcompat"
)

func TestScany(t *testing.T) {
	onBoth(t, func(r *run) {
		ctx, p := r.Context(), r.pool(pgtest.DSN(r.T))
		type person struct {
			UserID  pgtype.UUID
			Name    *string
			Scores  []float64
			Address struct{ City string }
		}
		const query = `SELECT md5(n::text)::uuid AS user_id, nullif('p' || n, 'p2') AS name, ARRAY[n, 0.5]::float8[] AS scores, 'Oslo' AS "address.city"
			FROM generate_series(1, $1::int) n`
		for range 3 {
			var people []*person
			var one map[string]any
			r.ok(errors.Join(pgxscan.Select(ctx, p, &people, query, 3), pgxscan.Get(ctx, p, &one, query, 1)))
			require.Len(r, people, 3)
			r.note([]any{people, one}, nil)
			require.True(r, pgxscan.NotFound(pgxscan.Get(ctx, p, new(person), query, 0)))
		}
	})
}

type Team struct {
	ID      uint
	Name    string  `gorm:"uniqueIndex;size:20"`
	Budget  float64 `gorm:"type:numeric(8,2);check:budget >= 0"`
	Key     string  `gorm:"type:uuid"`
	Founded time.Time
	Members []Member
}

type Member struct {
	ID     uint
	TeamID uint
	Photo  []byte
	Traits map[string]int `gorm:"serializer:json;type:jsonb"`
}

func TestGORM(t *testing.T) {
	onBoth(t, func(r *run) {
		db, err := gorm.Open(postgres.New(postgres.Config{Conn: r.db(r.schema(""))}), &gorm.Config{TranslateError: true, Logger: logger.Discard})
		r.ok(err)
		for range 2 { // the second reads the tables back
			r.ok(db.AutoMigrate(&Team{}, &Member{}))
		}
		columns, err := db.Migrator().ColumnTypes(&Team{})
		r.ok(err)
		for _, column := range columns {
			length, _ := column.Length()
			precision, scale, _ := column.DecimalSize()
			r.note([]any{column.Name(), column.DatabaseTypeName(), column.ScanType().String(), length, precision, scale}, nil)
		}
		const key = "01234567-89ab-cdef-0123-456789abcdef"
		for _, name := range []string{"a", "b", "c"} {
			r.ok(db.Create(&Team{
				Name: name, Budget: 12.5, Key: key, Founded: time.Date(2024, 1, 2, 3, 4, 5, 6007, time.UTC),
				Members: []Member{{Photo: []byte{0, 255}, Traits: map[string]int{"x": 1}}, {}},
			}).Error)
			var teams []Team
			var maps []map[string]any
			r.ok(errors.Join(db.Preload("Members").Order("id").Find(&teams).Error, db.Table("teams").Order("id").Find(&maps).Error))
			r.note([]any{teams, maps}, nil)
		}
		require.ErrorIs(r, db.Create(&Team{Name: "a", Key: key}).Error, gorm.ErrDuplicatedKey)
		require.ErrorIs(r, db.Create(&Team{Name: "z", Key: key, Budget: -1}).Error, gorm.ErrCheckConstraintViolated)
		require.ErrorIs(r, db.Create(&Member{TeamID: 99}).Error, gorm.ErrForeignKeyViolated)
		require.ErrorIs(r, db.First(&Team{}, 99).Error, gorm.ErrRecordNotFound)
		r.ok(db.Transaction(func(tx *gorm.DB) error {
			require.Error(r, tx.Transaction(func(inner *gorm.DB) error { return inner.Create(&Member{TeamID: 99}).Error }))
			deleted := tx.Where("team_id IN ?", []int{1, 2}).Delete(&Member{})
			r.note(deleted.RowsAffected, deleted.Error)
			return nil
		}))
	})
}

func TestPgvector(t *testing.T) {
	dsn := pgtest.Start(t, cluster.Options{Extension: "vector"}).DSN()
	onBoth(t, func(r *run) {
		ctx, db := r.Context(), r.db(dsn)
		r.ok(errOf(db.ExecContext(ctx, `CREATE EXTENSION IF NOT EXISTS vector; DROP TABLE IF EXISTS items;
			CREATE TABLE items (id serial, dense vector(3), half halfvec(3), sparse sparsevec(3))`)))
		plain, registered := r.pool(dsn), r.pool(dsn)
		if own, ok := registered.(*pgxcompat.Pool); ok {
			r.ok(errors.Join(own.LoadCodec(ctx, "vector", pgxvector.VectorCodec{}),
				own.LoadCodec(ctx, "halfvec", pgxvector.HalfVectorCodec{}), own.LoadCodec(ctx, "sparsevec", pgxvector.SparseVectorCodec{})))
		} else {
			registered = r.pgxPool(dsn, pgxvector.RegisterTypes)
		}
		row := func(x float32) []any {
			values := []float32{x, 0, 0.1}
			return []any{pgvector.NewVector(values), pgvector.NewHalfVector(values), pgvector.NewSparseVector(values)}
		}
		type item struct {
			Dense  pgvector.Vector
			Half   pgvector.HalfVector
			Sparse pgvector.SparseVector
		}
		r.note(registered.CopyFrom(ctx, pgx.Identifier{"items"}, []string{"dense", "sparse"}, pgx.CopyFromRows([][]any{{row(9)[0], row(9)[2]}})))
		r.ok(errOf(db.ExecContext(ctx, "UPDATE items SET half = $1", row(9)[1])))
		for i, p := range []pool{plain, registered, plain, registered} {
			r.ok(errOf(p.Exec(ctx, "INSERT INTO items (dense, half, sparse) VALUES ($1, $2, $3)", row(float32(i))...)))
			rows, _ := p.Query(ctx, "SELECT dense, half, sparse FROM items ORDER BY dense <-> $1", row(1.2)[0])
			items, err := pgx.CollectRows(rows, pgx.RowToStructByName[item])
			r.ok(err)
			require.Len(r, items, i+2)
			for _, it := range items {
				r.note([][]float32{it.Dense.Slice(), it.Half.Slice(), it.Sparse.Slice()}, nil)
			}
		}
		var all []pgvector.Vector
		r.note(&all, registered.QueryRow(ctx, "SELECT array_agg(dense ORDER BY id) FROM items").Scan(&all))
	})
}
