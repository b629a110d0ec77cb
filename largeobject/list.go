package largeobject

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"strings"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/types"
)

// A Selection chooses objects. The zero value chooses them all.
type Selection struct {
	// Query returns OIDs in its first column. NULLs and repeats are passed over.
	Query string
	Args  []any
}

// Info describes an object.
type Info struct {
	OID types.OID
	// Size is in bytes, or -1 if the role may not read the object.
	Size  int64
	Owner string
	// Grants is nil if the privileges were never changed, so that the owner has them
	// all and nobody else has any. Otherwise it lists the owner's too.
	Grants  []Grant
	Comment string
}

// A Grant is one privilege on an object.
type Grant struct {
	Grantee   string // empty for PUBLIC
	Privilege string // "SELECT" or "UPDATE"
	Grantable bool
	Grantor   string
}

// What stands for a size inside the package, and in its SQL.
const forbiddenSize, missingSize = -1, -2

// unreadable returns why the object cannot be read, or nil.
func (i *Info) unreadable() error {
	switch i.Size {
	case forbiddenSize:
		return errForbidden(i.OID)
	case missingSize:
		return errMissing(i.OID)
	}
	return nil
}

// sizeSQL measures the object whose catalog row is m. It opens only what the role may
// read, as one refusal would end the statement. It closes each at once, because the
// server's search for a free descriptor is linear.
//
// Here and in the package's other SQL, operands have the exact types of a built-in
// operator. Otherwise one that another user has made would fit better, and would run.
const sizeSQL = `CASE WHEN (
		SELECT pg_catalog.current_setting('is_superuser')::bool OR pg_catalog.current_setting('lo_compat_privileges')::bool
	) OR CASE WHEN m.lomacl IS NULL THEN pg_catalog.pg_has_role(m.lomowner, 'USAGE') ELSE EXISTS (
		SELECT FROM pg_catalog.aclexplode(m.lomacl)
		WHERE privilege_type = 'SELECT' AND CASE grantee WHEN 0::pg_catalog.oid THEN true ELSE pg_catalog.pg_has_role(grantee, 'USAGE') END
	) END THEN (
		SELECT (ARRAY[pg_catalog.lo_lseek64(fd, 0, 2), pg_catalog.lo_close(fd)])[1]
		FROM (SELECT pg_catalog.lo_open(m.oid, 262144) AS fd OFFSET 0) opened
	) ELSE -1 END`

const infoColumns = `m.oid, CASE WHEN m.lomowner IS NULL THEN -2 ELSE ` + sizeSQL + ` END,
	COALESCE(pg_catalog.pg_get_userbyid(m.lomowner), ''),
	CASE WHEN m.lomacl IS NOT NULL THEN (
		SELECT COALESCE(pg_catalog.json_agg(pg_catalog.json_build_object(
			'Grantee', CASE WHEN grantee <> 0::pg_catalog.oid THEN pg_catalog.pg_get_userbyid(grantee) END, 'Privilege', privilege_type,
			'Grantable', is_grantable, 'Grantor', pg_catalog.pg_get_userbyid(grantor))), '[]')
		FROM pg_catalog.aclexplode(m.lomacl)
	) END,
	COALESCE((SELECT description FROM pg_catalog.pg_description
		WHERE objoid = m.oid AND classoid = 'pg_catalog.pg_largeobject'::pg_catalog.regclass::pg_catalog.oid AND objsubid = 0), '')`

// catalogRows is a FROM item m, with the catalog's row for each object. That of a
// missing one has only an OID. OFFSET keeps the server to its index, where it would
// otherwise read the whole catalog for each thousand objects.
func (s Selection) catalogRows() string {
	if s.Query == "" {
		return "pg_catalog.pg_largeobject_metadata m"
	}
	return `(SELECT wanted.oid, lomowner, lomacl FROM (SELECT DISTINCT pqwire_oid::pg_catalog.oid AS oid FROM (` +
		strings.TrimRight(s.Query, "; \t\r\n") + `
	) chosen(pqwire_oid) WHERE pqwire_oid IS NOT NULL) wanted LEFT JOIN LATERAL (
		SELECT lomowner, lomacl FROM pg_catalog.pg_largeobject_metadata WHERE oid = wanted.oid OFFSET 0
	) found ON true) m`
}

func (s Selection) infoSQL() string {
	return "SELECT " + infoColumns + " FROM " + s.catalogRows() + " ORDER BY m.oid"
}

// List describes the chosen objects, in the order of their OIDs and from one
// snapshot. The loop's body may use the connection.
//
// A chosen OID that has no object is yielded with an error that matches
// [io/fs.ErrNotExist], and the loop may go on. Any other error comes last, with OID 0.
func List(ctx context.Context, c *conn.Conn, chosen Selection) iter.Seq2[Info, error] {
	return func(yield func(Info, error) bool) {
		err := eachInfo(ctx, c, chosen.infoSQL(), chosen.Args, func(info Info) bool {
			if info.Size == missingSize {
				return yield(Info{OID: info.OID}, errMissing(info.OID))
			}
			return yield(info, nil)
		})
		if err != nil {
			yield(Info{}, fmt.Errorf("listing large objects: %w", err))
		}
	}
}

// eachInfo runs a statement that returns infoColumns.
func eachInfo(ctx context.Context, c *conn.Conn, sql string, args []any, visit func(Info) bool) error {
	var (
		info      Info
		grants    []byte
		grantsErr error
	)
	err := eachRow(ctx, c, sql, args, []any{&info.OID, &info.Size, &info.Owner, &grants, &info.Comment}, func() bool {
		if info.Grants = nil; grants != nil {
			grantsErr = json.Unmarshal(grants, &info.Grants)
		}
		return grantsErr == nil && visit(info)
	})
	if grantsErr != nil {
		return fmt.Errorf("the grants of object %d: %w", info.OID, grantsErr)
	}
	return err
}

// describe returns the Info of each object, missing or not. They must be in order.
func describe(ctx context.Context, c *conn.Conn, objects []Info) ([]Info, error) {
	oids := make([]types.OID, len(objects))
	for i, object := range objects {
		oids[i] = object.OID
	}
	found := make([]Info, 0, len(objects))
	sql := Selection{Query: "SELECT pg_catalog.unnest($1::pg_catalog.oid[])"}.infoSQL()
	err := eachInfo(ctx, c, sql, []any{oids}, func(info Info) bool {
		found = append(found, info)
		return true
	})
	if err == nil && len(found) != len(objects) {
		err = fmt.Errorf("the server described %d of %d objects", len(found), len(objects))
	}
	return found, err
}
