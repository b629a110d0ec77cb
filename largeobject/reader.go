package largeobject

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/query"
	"github.com/pqwire/pqwire/tracing"
	"github.com/pqwire/pqwire/types"
)

// A Reader's fetches double from the first size to the second while it reads in sequence.
const minFetch, maxFetch = 64 << 10, 1 << 20

// ErrChanged means that the object of a [Reader] is no longer the one that it opened.
var ErrChanged = errors.New("its size, owner or privileges have changed, or it was replaced: open it again")

// A Pool lends connections, as that of package pool does.
type Pool interface {
	WithConn(ctx context.Context, f func(*conn.Conn) error) error
}

// A Reader reads an object through a pool, and holds a connection only while it
// fetches. Its methods may be called from several goroutines, and take turns.
//
// It has no snapshot: each fetch, of up to 1 MiB, sees what is committed by then. If the
// object has been removed, the fetch fails with [fs.ErrNotExist]; if it has been replaced,
// or has another size, owner or privileges, with [ErrChanged]. Bytes that are overwritten
// in place go unnoticed, so the reader may get some old ones and some new.
type Reader struct {
	// Fixed after OpenReader.
	ctx     context.Context
	pool    Pool
	oid     types.OID
	version objectVersion

	mu       sync.Mutex
	position int64
	buffer   []byte // the object from start on
	start    int64
	closed   bool
}

// An objectVersion is what a role without special rights can see of an object's identity.
type objectVersion struct{ writtenBy, size int64 }

var _ io.ReadSeekCloser = (*Reader)(nil)

// OpenReader opens an object for reading. ctx governs every call on the Reader.
func OpenReader(ctx context.Context, pool Pool, oid types.OID) (*Reader, error) {
	r := &Reader{ctx: ctx, pool: pool, oid: oid}
	var err error
	if r.version, err = r.fetch(minFetch); err != nil {
		return nil, fmt.Errorf("opening large object %d: %w", oid, err)
	}
	return r, nil
}

// Size returns the length that the object had when it was opened.
func (r *Reader) Size() int64 { return r.version.size }

// Read reads from the offset.
func (r *Reader) Read(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch end := r.start + int64(len(r.buffer)); {
	case r.closed:
		return 0, r.wrapError(fs.ErrClosed)
	case r.position >= r.version.size:
		return 0, io.EOF
	case len(p) > 0 && (r.position < r.start || r.position >= end):
		length := max(len(p), minFetch)
		if r.position == end {
			length = max(length, 2*len(r.buffer))
		}
		version, err := r.fetch(min(length, maxFetch))
		if err == nil && version != r.version {
			err = ErrChanged
		}
		if err != nil {
			r.buffer = r.buffer[:0]
			return 0, r.wrapError(err)
		}
	case len(p) == 0:
		return 0, nil
	}
	n := copy(p, r.buffer[r.position-r.start:])
	r.position += int64(n)
	return n, nil
}

// Seek sets the offset of the next Read. It does not ask the server.
func (r *Reader) Seek(offset int64, whence int) (int64, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return 0, r.wrapError(fs.ErrClosed)
	}
	position, err := seekTo(offset, whence, r.position, r.version.size)
	if err != nil {
		return 0, r.wrapError(err)
	}
	r.position = position
	return position, nil
}

// Close frees the Reader's buffer.
func (r *Reader) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed, r.buffer = true, nil
	return nil
}

func (r *Reader) wrapError(err error) error {
	return fmt.Errorf("reading large object %d: %w", r.oid, err)
}

// The server raises the error for an object that is missing or forbidden.
var fetchRange = statement{
	`SELECT pg_catalog.lo_get($1::pg_catalog.oid, $2::bigint, $3::int),
	COALESCE((SELECT xmin::text::bigint FROM pg_catalog.pg_largeobject_metadata WHERE oid = $1), 0),
	(SELECT (ARRAY[pg_catalog.lo_lseek64(fd, 0, 2), pg_catalog.lo_close(fd)])[1]
		FROM (SELECT pg_catalog.lo_open($1, 262144) AS fd OFFSET 0) opened)`,
	[]int{anyLength, 8, 8},
}

// fetch fills the buffer from the offset.
func (r *Reader) fetch(length int) (version objectVersion, err error) {
	lent := false
	err = r.pool.WithConn(r.ctx, func(c *conn.Conn) error {
		lent = true
		span := (*query.Conn)(c).Trace(r.ctx, tracing.Fastpath, "", nil)
		args := [][]byte{be32(r.oid), be64(r.position), be32(uint32(length))}
		return span.End("", fetchRange.run(r.ctx, c, args, 1, func(row [][]byte) {
			r.buffer, r.start = append(r.buffer[:0], row[0]...), r.position
			version = objectVersion{int64Of(row[1]), int64Of(row[2])}
		}))
	})
	if err != nil && !lent {
		err = poolError{err}
	}
	return version, err
}
