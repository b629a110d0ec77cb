package pgxapps

import (
	"context"
	"database/sql"
	"encoding/json"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/pqwire/pqwire/compat/pgxapps/shop"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/pgxcompat"
)

func TestMain(m *testing.M) {
	// GORM's statement cache has a goroutine that cannot be stopped.
	pgtest.Main(m, goleak.IgnoreTopFunction("gorm.io/gorm/internal/lru.NewLRU[...].func1"))
}

// A pool is either library's.
type pool interface {
	shop.DBTX
	Begin(context.Context) (pgx.Tx, error)
}

// A run is an application's run on one library, which has the name of its database/sql driver.
type run struct {
	*testing.T
	library string
	seen    []string
}

// onBoth runs an application on each library, and requires that it sees the same.
func onBoth(t *testing.T, application func(r *run)) {
	t.Parallel()
	peer, own := &run{T: t, library: "pgx"}, &run{T: t, library: "pgxcompat"}
	application(peer)
	application(own)
	require.NotEmpty(t, peer.seen)
	assert.Equal(t, peer.seen, own.seen)
}

// note records what a call returned, which must not be an error.
func (r *run) note(v any, err error) {
	r.Helper()
	r.ok(err)
	text, err := json.Marshal(v)
	r.ok(err)
	r.seen = append(r.seen, string(text))
}

func (r *run) ok(err error) {
	r.Helper()
	require.NoError(r, err, r.library)
}

// pool opens one. loadTypes are the names of types that the database has already.
func (r *run) pool(dsn string, loadTypes ...string) pool {
	if r.library == "pgxcompat" {
		p, err := pgxcompat.New(r.Context(), dsn)
		r.ok(err)
		r.Cleanup(p.Close)
		r.ok(p.LoadTypes(r.Context(), loadTypes...))
		return p
	}
	return r.pgxPool(dsn, func(ctx context.Context, c *pgx.Conn) error {
		for _, name := range loadTypes {
			loaded, err := c.LoadType(ctx, name)
			if err != nil {
				return err
			}
			c.TypeMap().RegisterType(loaded)
		}
		return nil
	})
}

func (r *run) pgxPool(dsn string, afterConnect func(context.Context, *pgx.Conn) error) pool {
	config, err := pgxpool.ParseConfig(dsn)
	r.ok(err)
	config.AfterConnect = afterConnect
	p, err := pgxpool.NewWithConfig(r.Context(), config)
	r.ok(err)
	r.Cleanup(p.Close)
	return p
}

func (r *run) db(dsn string) *sql.DB {
	db, err := sql.Open(r.library, dsn)
	r.ok(err)
	r.Cleanup(func() { db.Close() })
	return db
}

// schema returns the DSN of a new schema in which script has run.
func (r *run) schema(script string) string {
	dsn := pgtest.Schema(r.T) + " synchronous_commit=off"
	r.ok(errOf(r.db(dsn).ExecContext(r.Context(), script)))
	return dsn
}

func errOf[T any](_ T, err error) error { return err }
