package largeobject

import (
	"context"
	"io"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/types"
)

const (
	// Under READ COMMITTED the catalog may be newer than an open object. A server that
	// was built with another block size has pages of another size too.
	pagesVisibleSQL = `SELECT (pg_catalog.has_column_privilege('pg_catalog.pg_largeobject', 'loid', 'SELECT')
	AND pg_catalog.has_column_privilege('pg_catalog.pg_largeobject', 'pageno', 'SELECT')
	AND pg_catalog.current_setting('block_size') = '8192'
	AND ($1::pg_catalog.bool OR pg_catalog.current_setting('transaction_isolation') NOT LIKE 'read%'))::int::bigint`
	countPagesSQL = `SELECT pg_catalog.count(pageno) FROM pg_catalog.pg_largeobject WHERE loid = $1::pg_catalog.oid`
	nextPageSQL   = `SELECT COALESCE((SELECT pageno::bigint FROM pg_catalog.pg_largeobject
	WHERE loid = $1::pg_catalog.oid AND pageno >= $2::bigint ORDER BY pg_largeobject.pageno LIMIT 1), $2)`
)

// A pageMap knows where objects have holes, if the role may see which pages are stored.
type pageMap struct {
	c *conn.Conn
	// live says that the objects are read by statements, and not through a descriptor.
	live           bool
	asked, visible bool
}

func (m *pageMap) isVisible(ctx context.Context) (bool, error) {
	if !m.asked {
		live := []byte{0}
		if m.live {
			live[0] = 1
		}
		n, err := number(ctx, m.c, pagesVisibleSQL, live)
		if err != nil {
			return false, err
		}
		m.asked, m.visible = true, n == 1
	}
	return m.visible, nil
}

// mayHaveHoles is false only for an object that is seen to have all its pages.
func (m *pageMap) mayHaveHoles(ctx context.Context, oid types.OID, size int64) (bool, error) {
	if visible, err := m.isVisible(ctx); !visible {
		return true, err
	}
	pages, err := number(ctx, m.c, countPagesSQL, be32(oid))
	return pages*pageSize < size, err
}

// nextData returns an offset, no less than the given one, up to which there are only zeros.
func (m *pageMap) nextData(ctx context.Context, oid types.OID, offset int64) (int64, error) {
	if visible, err := m.isVisible(ctx); !visible {
		return offset, err
	}
	page, err := number(ctx, m.c, nextPageSQL, be32(oid), be64(offset/pageSize))
	return max(offset, page*pageSize), err
}

// skipper returns a pump's skipHole for o.
func (m *pageMap) skipper(o *Object) func() (int64, error) {
	return func() (int64, error) {
		from, err := o.Seek(0, io.SeekCurrent)
		if err != nil {
			return 0, err
		}
		to, err := m.nextData(o.ctx, o.oid, from)
		if err == nil {
			_, err = o.Seek(to, io.SeekStart)
		}
		return to - from, err
	}
}
