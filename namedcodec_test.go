package pqwire_test

import (
	"context"
	"encoding/binary"
	"errors"
	"math"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	pgcopy "github.com/pqwire/pqwire/copy"
	"github.com/pqwire/pqwire/internal/testing/cluster"
	"github.com/pqwire/pqwire/internal/testing/netfault"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/pipeline"
	"github.com/pqwire/pqwire/pool"
	"github.com/pqwire/pqwire/types"
)

// A level has no exported field and no method, so only its codec can convert it.
type level struct{ label string }

type levelCodec struct{}

func (levelCodec) Encode(dst []byte, v any) ([]byte, error) {
	if l, ok := v.(level); ok {
		return append(dst, l.label...), nil
	}
	return nil, errors.ErrUnsupported
}

func (levelCodec) Decode(text []byte, dest any) error {
	l, ok := dest.(*level)
	if !ok {
		return errors.ErrUnsupported
	}
	l.label = string(text)
	return nil
}

const createLevel = "CREATE TYPE level AS ENUM ('low', 'high')"

func registryOf(t *testing.T, codec types.Codec, names ...string) *types.Registry {
	t.Helper()
	registry := new(types.Registry)
	for _, name := range names {
		require.NoError(t, registry.RegisterName(name, codec))
	}
	return registry
}

func connectWith(t *testing.T, dsn string, registry *types.Registry) *conn.Conn {
	t.Helper()
	config := must(conn.ParseConfig(dsn))
	config.Types = registry
	c, err := conn.ConnectConfig(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(func() { c.Close() })
	return c
}

func requireLevels(t *testing.T, q conn.Querier, typeName string) {
	t.Helper()
	var one level
	var many []level
	require.NoError(t, q.QueryRow(t.Context(), "SELECT 'low'::"+typeName).Scan(&one))
	require.NoError(t, q.QueryRow(t.Context(), "SELECT $1::"+typeName+" || $2::"+typeName+"[]", one, []level{{"high"}}).Scan(&many))
	require.Equal(t, []level{{"low"}, {"high"}}, many)
}

func TestANamedCodecFindsItsTypeWheneverThatIsMade(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]func(t *testing.T, c, other *conn.Conn){
		"by this session":    func(t *testing.T, c, _ *conn.Conn) { execNative(t, c, createLevel) },
		"by another session": func(t *testing.T, _, other *conn.Conn) { execNative(t, other, createLevel) },
		"in the transaction": func(t *testing.T, c, _ *conn.Conn) { execNative(t, c, "BEGIN; "+createLevel) },
		"again after a rollback": func(t *testing.T, c, _ *conn.Conn) {
			execNative(t, c, "BEGIN; "+createLevel)
			requireLevels(t, c, "level")
			execNative(t, c, "ROLLBACK; "+createLevel)
		},
		"under a domain, by another session": func(t *testing.T, c, other *conn.Conn) {
			execNative(t, other, createLevel+"; CREATE DOMAIN alert AS level")
			assert.Equal(t, level{"low"}, must(conn.One[level](c.Query(t.Context(), "SELECT $1::alert", level{"low"}))))
		},
		"anew by another session, for an argument": func(t *testing.T, c, other *conn.Conn) {
			execNative(t, other, createLevel)
			requireLevels(t, c, "level")
			execNative(t, other, "DROP TYPE level; "+createLevel)
			assert.Equal(t, "low", textOf(t, c, "SELECT $1::level::text", level{"low"}))
		},
		"in a schema that comes into the path": func(t *testing.T, c, other *conn.Conn) {
			execNative(t, other, createLevel)
			requireLevels(t, c, "level")
			_, tenant := quickSchema(t)
			execNative(t, tenant, createLevel)
			execNative(t, c, "SET search_path = "+textOf(t, tenant, "SHOW search_path"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dsn, other := quickSchema(t)
			c := connectWith(t, dsn, registryOf(t, levelCodec{}, "Level"))
			test(t, c, other)
			for range 3 {
				requireLevels(t, c, "level")
			}
		})
	}
}

func TestANamedCodecServesEveryKindOfCall(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]func(t *testing.T, c *conn.Conn) (level, error){
		"held BEGIN": func(t *testing.T, c *conn.Conn) (got level, _ error) {
			tx := must(c.Begin(t.Context()))
			err := tx.QueryRow(t.Context(), "INSERT INTO t VALUES ($1) RETURNING v", level{"high"}).Scan(&got)
			require.NoError(t, tx.Rollback(t.Context()))
			assert.Equal(t, "1", textOf(t, c, "SELECT count(*) FROM t"))
			return got, err
		},
		"after SET TRANSACTION": func(t *testing.T, c *conn.Conn) (level, error) {
			execNative(t, c, "BEGIN")
			execNative(t, c, "LOCK t")
			execNative(t, c, "SET TRANSACTION ISOLATION LEVEL SERIALIZABLE")
			return conn.One[level](c.Query(t.Context(), "TABLE t"))
		},
		"batch": func(t *testing.T, c *conn.Conn) (got level, _ error) {
			var b pipeline.Batch
			b.Add("DELETE FROM t")
			b.Add("INSERT INTO t VALUES ($1) RETURNING v", level{"high"})
			err := b.Query(t.Context(), c, func(i int, r *pipeline.Result) (err error) {
				if i == 1 {
					got, err = conn.One[level](r.Rows())
				}
				return err
			})
			return got, err
		},
		"pipeline": func(t *testing.T, c *conn.Conn) (level, error) {
			p := must(pipeline.Start(t.Context(), c))
			defer p.Close()
			require.NoError(t, errors.Join(p.Query("UNLISTEN *"), p.Sync(), p.Flush(), p.Query("TABLE t"), p.Sync()))
			for range 3 {
				require.True(t, p.Next())
			}
			return conn.One[level](p.Result().Rows())
		},
		"stream": func(t *testing.T, c *conn.Conn) (got level, _ error) {
			err := pipeline.Stream(t.Context(), c, func(_ context.Context, s *pipeline.Sender) error {
				return errors.Join(s.Query("UNLISTEN *"), s.Sync(), s.Flush(), s.Query("TABLE t"), s.Sync())
			}, func(r *pipeline.Receiver) (err error) {
				for r.Next() && err == nil {
					if r.Result().Columns() != nil {
						got, err = conn.One[level](r.Result().Rows())
					}
				}
				return err
			})
			return got, err
		},
		"COPY in": func(t *testing.T, c *conn.Conn) (level, error) {
			w := must(pgcopy.NewWriter(t.Context(), c, pgcopy.Table{Name: "t"}))
			require.NoError(t, w.Write(level{"high"}))
			require.NoError(t, errOf(w.Close()))
			return conn.One[level](c.Query(t.Context(), "SELECT DISTINCT v FROM t"))
		},
		"COPY out": func(t *testing.T, c *conn.Conn) (got level, _ error) {
			r := must(pgcopy.NewReader(t.Context(), c, "TABLE t"))
			defer r.Close()
			require.True(t, r.Next())
			err := r.Scan(&got)
			return got, err
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dsn, other := quickSchema(t)
			registry := new(types.Registry)
			c := connectWith(t, dsn, registry)
			execNative(t, other, createLevel+"; CREATE TABLE t AS SELECT 'high'::level AS v")
			require.NoError(t, registry.RegisterName("level", levelCodec{}))
			got, err := test(t, c)
			require.NoError(t, err)
			assert.Equal(t, level{"high"}, got)
		})
	}
}

func TestANamedCodecCostsNoRoundTripOnceItsTypeIsKnown(t *testing.T) {
	t.Parallel()
	dsn, other := quickSchema(t)
	execNative(t, other, createLevel)
	proxy := netfault.Start(t, pgtest.Server(t).Addr)
	c := connectWith(t, proxy.DSN(dsn), registryOf(t, levelCodec{}, "level"))
	proxy.ResetStats()
	var got level
	require.NoError(t, c.QueryRow(t.Context(), "SET lock_timeout = 0; SELECT 'low'::level").Scan(&got))
	assert.Equal(t, 1, proxy.Stats().RoundTrips)
	for range 3 {
		proxy.ResetStats()
		requireLevels(t, c, "level")
	}
	assert.Equal(t, 2, proxy.Stats().RoundTrips)
}

func TestOwnTypesWorkBehindAPoolerWithoutTheCatalogs(t *testing.T) {
	t.Parallel()
	owner, guest := restrictedDatabase(t, createLevel+`; CREATE TYPE closed.level AS ENUM (); CREATE TYPE "it's ""odd"" \" AS ENUM ('low', 'high');
		CREATE TYPE alarm AS (level level, at text); CREATE TABLE t (v alarm[])`)
	type alarm struct {
		Level level
		At    string
	}
	registry := registryOf(t, levelCodec{}, "closed.level", "missing.level", "select", ` public . "it's ""odd"" \"`)
	c := guest(registry)
	tx := must(c.Begin(t.Context()))
	require.NoError(t, registry.RegisterName("level", levelCodec{}))
	requireLevels(t, tx, "level")
	requireLevels(t, tx, `"it's ""odd"" \"`)
	execNative(t, tx, "INSERT INTO t VALUES ($1)", []alarm{{level{"high"}, "door"}})
	require.NoError(t, tx.Commit(t.Context()))
	assert.Equal(t, `{"(high,door)"}`, textOf(t, owner, "TABLE t"))

	execNative(t, owner, "REVOKE EXECUTE ON FUNCTION to_regtype FROM PUBLIC")
	tx = must(c.Begin(t.Context()))
	execNative(t, tx, "DELETE FROM t")
	require.NoError(t, registry.RegisterName("other", levelCodec{}))
	requireLevels(t, tx, "level")
	require.NoError(t, tx.Commit(t.Context()), "a refused question must not fail the transaction")
	assert.Equal(t, "0", textOf(t, guest(registry), "SELECT count(*) FROM t"))
}

func TestRegisterNameRefusesWhatIsNoNameOfAnOwnType(t *testing.T) {
	for name, want := range map[string]string{
		"": "give a name", "vector[]": "give a name", "vector(3)": "give a name", "a.b.c": "give a name", `""`: "give a name",
		"x'; --": "give a name", "JSONB": "built in", "pg_catalog.uuid": "built in",
	} {
		assert.ErrorContains(t, new(types.Registry).RegisterName(name, levelCodec{}), want, name)
	}
	assert.ErrorContains(t, new(types.Registry).RegisterName("vector", nil), "the codec is nil")
}

// vectorCodec converts pgvector's type to and from a []float32.
type vectorCodec struct{}

func (vectorCodec) Encode(dst []byte, v any) ([]byte, error) {
	vector, ok := v.([]float32)
	if !ok {
		return nil, errors.ErrUnsupported
	}
	dst = append(dst, '[')
	for i, f := range vector {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = strconv.AppendFloat(dst, float64(f), 'g', -1, 32)
	}
	return append(dst, ']'), nil
}

func storeVector(vector []float32, dest any) error {
	switch dest := dest.(type) {
	case *[]float32:
		*dest = vector
	case *any:
		*dest = vector
	default:
		return errors.ErrUnsupported
	}
	return nil
}

func (vectorCodec) Decode(text []byte, dest any) error {
	var vector []float32
	for item := range strings.SplitSeq(strings.Trim(string(text), "[]"), ",") {
		f, err := strconv.ParseFloat(item, 32)
		if err != nil {
			return err
		}
		vector = append(vector, float32(f))
	}
	return storeVector(vector, dest)
}

func (vectorCodec) EncodeBinary(dst []byte, v any) ([]byte, error) {
	vector, ok := v.([]float32)
	if !ok {
		return nil, errors.ErrUnsupported
	}
	return binary.Append(binary.BigEndian.AppendUint32(dst, uint32(len(vector))<<16), binary.BigEndian, vector)
}

func (vectorCodec) DecodeBinary(src []byte, dest any) error {
	var vector []float32
	for i := 4; i+4 <= len(src); i += 4 {
		vector = append(vector, math.Float32frombits(binary.BigEndian.Uint32(src[i:])))
	}
	return storeVector(vector, dest)
}

func (c vectorCodec) BinaryToText(dst, src []byte) ([]byte, error) {
	var vector []float32
	if err := c.DecodeBinary(src, &vector); err != nil {
		return nil, err
	}
	return c.Encode(dst, vector)
}

func TestOneRegistryServesPgvectorInDatabasesWhereItsOIDsDiffer(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t, cluster.Options{Extension: "vector", SQL: "CREATE DATABASE second"})
	registry, oids := registryOf(t, vectorCodec{}, "vector"), map[string]bool{}
	for _, database := range []string{"postgres", "second"} {
		config := must(conn.ParseConfig(server.DSN() + " dbname=" + database))
		config.Types = registry
		p := must(pool.ConnectConfig(t.Context(), config, pool.Config{MaxConns: 2, Share: true}))
		defer p.Close()
		require.NoError(t, p.Ping(t.Context()))
		c := connectWith(t, server.DSN()+" dbname="+database, registry)
		execNative(t, c, "CREATE EXTENSION vector; CREATE TABLE items (id int, embedding vector(3))")
		oids[textOf(t, c, "SELECT 'vector'::regtype::oid")] = true

		w := must(pgcopy.NewWriter(t.Context(), c, pgcopy.Table{Name: "items"}))
		for id := range 10 {
			require.NoError(t, w.Write(id, []float32{float32(id), 0.1, -1}))
		}
		require.NoError(t, errOf(w.Close()))

		var group sync.WaitGroup
		for id := range 8 {
			group.Go(func() {
				for range 4 {
					row, err := conn.One[conn.Map](p.Query(t.Context(), "SELECT *, ARRAY[embedding] AS list FROM items ORDER BY embedding <-> $1 LIMIT 1", []float32{float32(id) + 0.2, 0, 0}))
					want := []float32{float32(id), 0.1, -1}
					if assert.NoError(t, err) {
						assert.Equal(t, conn.Map{"id": int64(id), "embedding": want, "list": []any{want}}, row)
					}
				}
			})
		}
		group.Wait()

		var format types.Format
		for range 3 {
			rows := must(c.Query(t.Context(), "SELECT avg(v) FROM unnest($1::vector[]) v", [][]float32{{1, 2}, {3, 4}}))
			format = rows.Columns()[0].Format
			assert.Equal(t, []float32{2, 3}, must(conn.One[[]float32](rows, nil)))
		}
		assert.Equal(t, types.Binary, format)
	}
	assert.Len(t, oids, 2)
}
