package largeobject

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/query"
	"github.com/pqwire/pqwire/types"
)

// Content is the data of one object, from [ExportAll]. It can be read until the loop
// moves on, and need not be read to its end.
type Content struct {
	OID  types.OID
	Size int64

	ctx    context.Context
	c      *conn.Conn
	config *settings
	pages  *pageMap

	reader io.Reader // nil once the loop has moved on
	object *Object   // nil if the data is all in memory
	held   []byte    // that data
}

func newContent(ctx context.Context, c *conn.Conn, config *settings, pages *pageMap, oid types.OID) *Content {
	return &Content{OID: oid, ctx: ctx, c: c, config: config, pages: pages}
}

func (t *Content) hold(data []byte) {
	t.Size, t.held, t.reader = int64(len(data)), data, bytes.NewReader(data)
}

func (t *Content) open() (err error) {
	if t.object, err = openUntraced(t.ctx, t.c, t.OID, Snapshot); err == nil {
		t.reader = &wholeReader{o: t.object}
	}
	return err
}

func (t *Content) errGone() error {
	return fmt.Errorf("large object %d can be read only in its turn of the loop: %w", t.OID, fs.ErrClosed)
}

// Read reads on from where the last call stopped.
func (t *Content) Read(p []byte) (int, error) {
	if t.reader == nil {
		return 0, t.errGone()
	}
	n, err := t.reader.Read(p)
	t.config.meter.addBytes(int64(n))
	return n, err
}

// WriteTo writes the rest to w, which may use the connection. If w is blocked when
// the context ends, WriteTo returns without it.
func (t *Content) WriteTo(w io.Writer) (int64, error) {
	if t.reader == nil {
		return 0, t.errGone()
	}
	p := pump{from: t.reader, to: newGuard(t.ctx, (*query.Conn)(t.c)).writer(w), progress: t.config.meter.addBytes}
	if seeker, ok := w.(io.WriteSeeker); ok && t.config.holes {
		sparse, err := t.mayBeSparse()
		if err != nil {
			return 0, err
		}
		if sparse {
			p.holes, p.skipHole = seeker, t.skipper()
		}
	}
	return p.run()
}

// mayBeSparse is false for zeros that are seen to be stored, so that they stay so.
func (t *Content) mayBeSparse() (bool, error) {
	if t.object == nil && !hasHole(t.held) {
		return false, nil
	}
	return t.pages.mayHaveHoles(t.ctx, t.OID, t.Size)
}

func (t *Content) skipper() func() (int64, error) {
	if t.object == nil {
		return nil
	}
	return t.pages.skipper(t.object)
}
