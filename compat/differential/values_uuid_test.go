//go:build go1.27

package differential

import (
	"database/sql"
	"maps"
	"strings"
	"testing"
	"uuid"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/pq"
)

var someUUID = uuid.MustParse("a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11")

func TestUUIDIsStoredAsByLibPQ(t *testing.T) {
	theirs, ours := open(t, "")
	for _, target := range []string{"uuid", "text", "bytea"} {
		if target == "bytea" { // the native driver stores the 16 bytes
			maps.DeleteFunc(ours, func(name string, _ *sql.DB) bool { return strings.HasPrefix(name, "pqwire/") })
		}
		query := "SELECT $1::" + target + "::text"
		for _, arg := range []any{someUUID, &someUUID, (*uuid.UUID)(nil), sql.Null[uuid.UUID]{V: someUUID, Valid: true}, sql.Null[uuid.UUID]{}} {
			want := read(theirs.QueryRow(query, arg))
			require.NotEqual(t, refused, want)
			agree(t, ours, want, query, arg)
		}
	}
	var text string
	require.NoError(t, ours["pq/auto"].QueryRow("SELECT $1::uuid[]", pq.Array([]uuid.UUID{someUUID})).Scan(&text))
	assert.Equal(t, "{"+someUUID.String()+"}", text)
}

func TestUUIDScansAsFromLibPQ(t *testing.T) {
	theirs, ours := open(t, "")
	native, err := conn.Connect(t.Context(), pgtest.DSN(t))
	require.NoError(t, err)
	defer native.Close()
	text := someUUID.String()
	for _, value := range []string{
		"'" + text + "'::uuid", "'" + text + "'::text", "'{" + text + "}'::text", "'urn:uuid:" + text + "'::varchar",
		"'" + text + "'::bytea", "uuid_send('" + text + "')",
	} {
		var got uuid.UUID
		require.NoError(t, native.QueryRow(t.Context(), "SELECT "+value).Scan(&got), value)
		assert.Equal(t, someUUID, got)
		ours["lib/pq"] = theirs
		for name, db := range ours {
			var (
				plain   uuid.UUID
				pointer *uuid.UUID
				null    sql.Null[uuid.UUID]
			)
			require.NoError(t, db.QueryRow("SELECT v, v, v FROM (SELECT "+value+" v) s").Scan(&plain, &pointer, &null), "%s: %s", name, value)
			assert.Equal(t, []uuid.UUID{someUUID, someUUID, someUUID}, []uuid.UUID{plain, *pointer, null.V})
		}
	}
}
