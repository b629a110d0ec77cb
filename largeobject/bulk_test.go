package largeobject_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/netfault"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/largeobject"
)

// mixed returns mostly small contents, and some on each side of the limit for a set.
func mixed(count int) [][]byte {
	all := make([][]byte, count)
	for i := range all {
		all[i] = noise(byte(i), i*37%500)
	}
	all[3], all[count/2], all[count-1] = noise(1, mib), noise(2, mib+1), noise(3, 300*kib)
	return all
}

func sourcesOf(contents [][]byte) iter.Seq2[largeobject.Source, error] {
	return func(yield func(largeobject.Source, error) bool) {
		for i, data := range contents {
			if !yield(largeobject.Source{Reader: bytes.NewReader(data), Name: fmt.Sprint(i)}, nil) {
				return
			}
		}
	}
}

// newRole makes a role whose name needs quoting. It outlives the test's databases,
// and goes with the server.
func newRole(t *testing.T, c *conn.Conn) (name, quoted string) {
	name = `Doc "Owner" ` + rand.Text()
	quoted = conn.QuoteIdentifier(name)
	exec(t, c, "CREATE ROLE "+quoted)
	return name, quoted
}

func TestManyObjectsGoInAndOutInOrder(t *testing.T) {
	t.Parallel()
	contents := mixed(scaled(1500, 450))
	var total int64
	for _, data := range contents {
		total += int64(len(data))
	}
	proxy := netfault.Start(t, pgtest.Server(t).Addr)
	proxy.HoldUntilSync() // as some poolers do
	c := connect(t, proxy.DSN(pgtest.DSN(t)))
	var done largeobject.Progress
	progress := largeobject.WithProgress(func(p largeobject.Progress) { done = p })
	want := largeobject.Progress{Objects: int64(len(contents)), Bytes: total}

	var oids []uint32
	for object, err := range largeobject.ImportAll(t.Context(), c, sourcesOf(contents), progress) {
		require.NoError(t, err)
		require.Equal(t, largeobject.Imported{Name: fmt.Sprint(len(oids)), OID: object.OID, Size: int64(len(contents[len(oids)]))}, object)
		oids = append(oids, object.OID)
	}
	require.Equal(t, want, done)

	i := 0
	var earlier *largeobject.Content
	for content, err := range largeobject.ExportAll(t.Context(), c, slices.Values(oids), progress) {
		require.NoError(t, err)
		require.Equal(t, oids[i], content.OID)
		require.EqualValues(t, len(contents[i]), content.Size)
		var got bytes.Buffer
		_, err = io.Copy(&got, content)
		require.NoError(t, err)
		requireBytes(t, contents[i], got.Bytes())
		earlier = content
		i++
	}
	require.Equal(t, want, done)
	_, err := earlier.Read(make([]byte, 1))
	require.ErrorIs(t, err, fs.ErrClosed)
	require.Equal(t, conn.TxIdle, c.TxStatus())
	require.Less(t, proxy.Stats().RoundTrips, 60)

	stored, err := conn.Collect[[]byte](c.Query(background, "SELECT lo_get(unnest($1::oid[]))", oids))
	require.NoError(t, err)
	require.True(t, slices.EqualFunc(contents, stored, bytes.Equal))
}

func TestImportAllIsAllOrNothing(t *testing.T) {
	t.Parallel()
	c := connect(t, pgtest.Database(t, "")+" cancel_grace_period=20s")
	exec(t, c, "CREATE TABLE docs (data oid)")
	taken := store(t, c, nil)
	small := slices.Repeat([][]byte{[]byte("small")}, 150)
	thenSource := func(last largeobject.Source, lastErr error) iter.Seq2[largeobject.Source, error] {
		return func(yield func(largeobject.Source, error) bool) {
			for source := range sourcesOf(small) {
				require.NoError(t, c.Ping(background)) // also with a set in flight
				if !yield(source, nil) {
					return
				}
			}
			yield(last, lastErr)
		}
	}
	run := func(ctx context.Context, sources iter.Seq2[largeobject.Source, error], goOn func() bool) error {
		for object, err := range largeobject.ImportAll(ctx, c, sources) {
			if err != nil {
				require.False(t, conn.SafeToRetry(err))
				return err
			}
			if exec(t, c, "INSERT INTO docs VALUES ($1)", object.OID); !goOn() {
				break
			}
		}
		return nil
	}
	always := func() bool { return true }
	for _, status := range []conn.TxStatus{conn.TxIdle, conn.TxOpen} {
		require.ErrorIs(t, run(background, thenSource(largeobject.Source{}, errStream), always), errStream)
		require.ErrorIs(t, run(background, thenSource(largeobject.Source{Reader: strings.NewReader("x"), OID: taken}, nil), always), fs.ErrExist)
		require.ErrorIs(t, run(background, thenSource(largeobject.Source{Reader: io.MultiReader(bytes.NewReader(make([]byte, mib)),
			thenDo(func() (int, error) { return 0, errStream }))}, nil), always), errStream)
		require.NoError(t, run(background, sourcesOf(small), func() bool { return false }))
		require.Panics(t, func() { _ = run(background, sourcesOf(small), func() bool { panic("boom") }) })
		ctx, cancel := context.WithCancel(background)
		require.ErrorIs(t, run(ctx, sourcesOf(small), func() bool { cancel(); return true }), context.Canceled)

		require.Equal(t, status, c.TxStatus())
		require.Equal(t, 1, countObjects(t, c))
		require.Zero(t, ask[int](t, c, "SELECT count(*) FROM docs"))
		if status == conn.TxIdle {
			begin(t, c)
		}
	}
	require.NoError(t, run(background, sourcesOf(small), always))
	require.Equal(t, len(small), ask[int](t, c, "SELECT count(*) FROM docs WHERE lo_get(data) = 'small'"))
}

func TestExportAllGoesOnPastWhatItCannotRead(t *testing.T) {
	t.Parallel()
	c := connect(t, pgtest.DSN(t))
	_, role := newRole(t, c)
	forbidden := store(t, c, nil)
	exec(t, c, "SET ROLE "+role)
	own := store(t, c, []byte("own"))
	var errs []error
	for content, err := range largeobject.ExportAll(background, c, slices.Values([]uint32{1, forbidden, own, own})) {
		if errs = append(errs, err); err == nil {
			data, _ := io.ReadAll(content)
			require.Equal(t, "own", string(data))
		}
	}
	require.Len(t, errs, 4)
	require.ErrorIs(t, errs[0], fs.ErrNotExist)
	require.ErrorIs(t, errs[1], fs.ErrPermission)
	require.Equal(t, []error{nil, nil}, errs[2:])
}

func TestExportAllGivesWholeObjectsWhileTheyChange(t *testing.T) {
	t.Parallel()
	c, other := connect(t, pgtest.DSN(t)), connect(t, pgtest.DSN(t))
	for _, inTx := range []bool{false, true} {
		// Five objects fill a set, so the last is measured before the change and read after it.
		oids := append(slices.Repeat([]uint32{store(t, c, make([]byte, mib))}, 5), store(t, c, []byte("old")))
		want := "old"
		if inTx {
			begin(t, c)
			want = "newer"
		}
		var last []byte
		for content, err := range largeobject.ExportAll(background, c, slices.Values(oids)) {
			require.NoError(t, err)
			exec(t, other, "SELECT lo_put($1, 0, 'newer')", oids[5])
			last, err = io.ReadAll(content)
			require.NoError(t, err)
			require.EqualValues(t, len(last), content.Size)
		}
		require.Equal(t, want, string(last))
	}
}

func TestLoneSmallObjectTakesAtMostTwoRoundTrips(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, dsn string) {
		for _, inTx := range []bool{false, true} {
			c, proxy := connectByProxy(t, dsn)
			if inTx {
				begin(t, c)
			}
			proxy.ResetStats()
			oid, err := largeobject.Import(t.Context(), c, strings.NewReader("small"))
			require.NoError(t, err)
			require.LessOrEqual(t, proxy.Stats().RoundTrips, 2)
			proxy.ResetStats()
			var out strings.Builder
			_, err = largeobject.Export(t.Context(), c, oid, &out)
			require.NoError(t, err)
			require.Equal(t, "small", out.String())
			require.Equal(t, 1, proxy.Stats().RoundTrips)
		}
	})
}

func TestErrorsMatchThoseOfFiles(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, dsn string) {
		c := connect(t, dsn)
		_, role := newRole(t, c)
		theirs := store(t, c, nil)
		exec(t, c, "SET ROLE "+role)
		for oid, want := range map[uint32]error{1: fs.ErrNotExist, theirs: fs.ErrPermission} {
			_, err := largeobject.Export(background, c, oid, io.Discard)
			require.ErrorIs(t, err, want)
			require.ErrorIs(t, largeobject.Unlink(background, c, oid), want)
			_, err = largeobject.OpenReader(background, oneConn{c}, oid)
			require.ErrorIs(t, err, want)
			tx := begin(t, c)
			_, err = largeobject.Open(background, c, oid, largeobject.Read)
			require.ErrorIs(t, err, want)
			require.NoError(t, tx.Rollback(background))
		}
		_, err := largeobject.Create(background, c, theirs)
		require.ErrorIs(t, err, fs.ErrExist)
		_, err = largeobject.Import(background, c, strings.NewReader(""), largeobject.WithOID(theirs))
		require.ErrorIs(t, err, fs.ErrExist)
	})
}

func list(t *testing.T, c *conn.Conn, chosen largeobject.Selection) (objects []largeobject.Info) {
	for object, err := range largeobject.List(background, c, chosen) {
		require.NoError(t, err)
		objects = append(objects, object)
	}
	return objects
}

func TestListDescribesObjects(t *testing.T) {
	t.Parallel()
	c := connect(t, pgtest.Database(t, ""))
	owner, quoted := newRole(t, c)
	exec(t, c, `SELECT lo_from_bytea(n, 'abc') FROM generate_series(4, 1, -1) n; SELECT lo_put(1, 5000000000, 'x');
		ALTER LARGE OBJECT 2 OWNER TO `+quoted+`; GRANT SELECT ON LARGE OBJECT 2 TO PUBLIC; COMMENT ON LARGE OBJECT 2 IS 'it''s';
		REVOKE ALL ON LARGE OBJECT 3 FROM postgres`)
	require.Equal(t, []largeobject.Info{
		{OID: 1, Size: 5_000_000_001, Owner: "postgres"},
		{OID: 2, Size: 3, Owner: owner, Comment: "it's", Grants: []largeobject.Grant{
			{Grantee: owner, Privilege: "SELECT", Grantor: owner}, {Grantee: owner, Privilege: "UPDATE", Grantor: owner}, {Privilege: "SELECT", Grantor: owner},
		}},
		{OID: 3, Size: 3, Owner: "postgres", Grants: []largeobject.Grant{}},
		{OID: 4, Size: 3, Owner: "postgres"},
	}, list(t, c, largeobject.Selection{}))

	four := largeobject.Selection{Query: "SELECT unnest(ARRAY[$1::bigint, NULL, 4]), 'name' AS oid -- twice\n;", Args: []any{4}}
	for settings, size := range map[string]int64{"off": -1, "on": 3} {
		exec(t, c, "RESET ROLE; SET lo_compat_privileges = "+settings+"; SET ROLE "+quoted)
		require.Equal(t, []largeobject.Info{{OID: 4, Size: size, Owner: "postgres"}}, list(t, c, four))
	}

	var missing []uint32
	for object, err := range largeobject.List(background, c, largeobject.Selection{Query: "VALUES (9), (8)"}) {
		require.ErrorIs(t, err, fs.ErrNotExist)
		missing = append(missing, object.OID)
	}
	require.Equal(t, []uint32{8, 9}, missing)
}
