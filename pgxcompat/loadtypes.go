package pgxcompat

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/pqwire/pqwire/conn"
)

// typeSQL describes one type. Only version 14 and later have rngmultitypid.
const typeSQL = `SELECT t.typname::text, n.nspname::text, t.typtype::text, t.typarray, t.typdelim::text,
	CASE WHEN t.typtype = 'd' THEN t.typbasetype
		WHEN t.typtype = 'r' THEN (SELECT rngsubtype FROM pg_catalog.pg_range WHERE rngtypid = t.oid)
		WHEN t.typtype = 'm' THEN (SELECT rngtypid FROM pg_catalog.pg_range r WHERE pg_catalog.to_jsonb(r) ->> 'rngmultitypid' = t.oid::text)
		WHEN t.typinput = 'pg_catalog.array_in'::pg_catalog.regproc THEN t.typelem
		ELSE 0::pg_catalog.oid END,
	ARRAY(SELECT attname::text FROM pg_catalog.pg_attribute WHERE attrelid = t.typrelid AND attnum > 0 AND NOT attisdropped ORDER BY attnum),
	ARRAY(SELECT atttypid FROM pg_catalog.pg_attribute WHERE attrelid = t.typrelid AND attnum > 0 AND NOT attisdropped ORDER BY attnum)
FROM pg_catalog.pg_type t JOIN pg_catalog.pg_namespace n ON n.oid = t.typnamespace WHERE t.oid = $1`

// A catalogType is a row of typeSQL.
type catalogType struct {
	name, schema, kind string
	array              uint32
	delimiter          string
	inner              uint32 // the type under a domain, or of an array's or a range's parts
	fieldNames         []string
	fieldTypes         []uint32
}

// LoadTypes registers enums, composites, domains and ranges by their names, with their
// arrays and the types that they are made of. On a pool, or one of its connections, that
// holds for the whole pool. Load a type again after it has been altered.
func (q *querier) LoadTypes(ctx context.Context, names ...string) error {
	return q.load(ctx, names, nil)
}

// LoadCodec is LoadTypes for an extension's type, which codec converts. codec must be
// safe for concurrent use.
func (q *querier) LoadCodec(ctx context.Context, name string, codec pgtype.Codec) error {
	if codec == nil {
		return fmt.Errorf("the codec for type %q is nil: use LoadTypes for a type that needs none", name)
	}
	return q.load(ctx, []string{name}, codec)
}

type loader struct {
	c             *conn.Held
	known         *typeMap
	seen          map[uint32]bool
	registrations []func(*pgtype.Map)
}

func (q *querier) load(ctx context.Context, names []string, codec pgtype.Codec) error {
	held, err := q.target.Acquire(ctx)
	if err != nil {
		return translate(err)
	}
	defer held.Release()
	l := loader{c: held, known: q.maps.get(), seen: map[uint32]bool{}}
	defer q.maps.put(l.known)
	for _, name := range names {
		var oid *uint32
		err := held.QueryRow(ctx, "SELECT pg_catalog.to_regtype($1)::pg_catalog.oid", name).Scan(&oid)
		if err == nil && oid == nil {
			return fmt.Errorf("there is no type %q: create it first, or give its schema", name)
		}
		if err == nil {
			err = l.load(ctx, *oid, codec)
		}
		if err != nil {
			return fmt.Errorf("loading type %q: %w", name, translate(err))
		}
	}
	q.maps.add(l.registrations)
	return nil
}

// firstUserOID is where the types begin that a database's users have made.
const firstUserOID = 16384

// load adds the types that oid is made of, then itself, then its array. codec may be nil.
func (l *loader) load(ctx context.Context, oid uint32, codec pgtype.Codec) error {
	_, known := l.known.TypeForOID(oid)
	if oid == 0 || l.seen[oid] || known && oid < firstUserOID && codec == nil {
		return nil
	}
	l.seen[oid] = true
	var t catalogType
	err := l.c.QueryRow(ctx, typeSQL, oid).Scan(&t.name, &t.schema, &t.kind, &t.array, &t.delimiter, &t.inner, &t.fieldNames, &t.fieldTypes)
	if err != nil {
		return err
	}
	for _, part := range append([]uint32{t.inner}, t.fieldTypes...) {
		if err := l.load(ctx, part, nil); err != nil {
			return err
		}
	}
	if isScalar := t.kind == "b" && t.inner == 0; codec != nil || !known || !isScalar { // else it has a codec of the user's
		l.registrations = append(l.registrations, func(m *pgtype.Map) {
			own := codec
			if own == nil {
				own = t.codec(m)
			}
			m.RegisterType(&pgtype.Type{Name: t.schema + "." + t.name, OID: oid, Codec: own})
			m.RegisterType(&pgtype.Type{Name: t.name, OID: oid, Codec: own})
		})
	}
	return l.load(ctx, t.array, nil)
}

// codec makes one for each map, as that of an enum is not safe for concurrent use.
func (t *catalogType) codec(m *pgtype.Map) pgtype.Codec {
	part := func(oid uint32) *pgtype.Type {
		if found, ok := m.TypeForOID(oid); ok {
			return found
		}
		return &pgtype.Type{OID: oid, Codec: &pgtype.TextFormatOnlyCodec{Codec: pgtype.TextCodec{}}}
	}
	switch {
	case t.kind == "e":
		return &pgtype.EnumCodec{}
	case t.kind == "c":
		fields := make([]pgtype.CompositeCodecField, len(t.fieldNames))
		for i, name := range t.fieldNames {
			fields[i] = pgtype.CompositeCodecField{Name: name, Type: part(t.fieldTypes[i])}
		}
		return &pgtype.CompositeCodec{Fields: fields}
	case t.kind == "r":
		return &pgtype.RangeCodec{ElementType: part(t.inner)}
	case t.kind == "m":
		return &pgtype.MultirangeCodec{ElementType: part(t.inner)}
	case t.kind == "b" && t.inner != 0 && t.delimiter != "":
		return &pgtype.ArrayCodec{ElementType: part(t.inner), Delimiter: t.delimiter[0]}
	}
	return part(t.inner).Codec // a domain's base, or text for an extension's type
}
