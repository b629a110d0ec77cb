package largeobject

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/pqwire/pqwire/internal/interruptible"
	"github.com/pqwire/pqwire/internal/query"
	"github.com/pqwire/pqwire/internal/session"
)

// WriteTo writes the object to w, from the offset to the end. w may use the
// connection. If w is blocked when the context ends, WriteTo returns without it.
func (o *Object) WriteTo(w io.Writer) (int64, error) {
	return pump{from: &wholeReader{o: o}, to: newGuard(o.ctx, o.c).writer(w)}.run()
}

// ReadFrom writes all of r to the object, from the offset, as Write does. r may
// use the connection. If r is blocked when the context ends, ReadFrom returns
// without it.
func (o *Object) ReadFrom(r io.Reader) (int64, error) {
	// Nothing is taken from r for an object that cannot store it.
	if _, err := o.Write(nil); err != nil {
		return 0, err
	}
	return pump{from: newGuard(o.ctx, o.c).reader(r), to: o}.run()
}

// A wholeReader reads an object that is wanted to its end.
type wholeReader struct {
	o       *Object
	started bool
}

// Read asks for full read-ahead only the first time. If the connection is used between
// reads, what was fetched ahead may be dropped, and should not be fetched in full each time.
func (r *wholeReader) Read(p []byte) (int, error) {
	first := !r.started
	r.started = true
	return r.o.readNext(p, first)
}

// A pump copies a stream, a chunk at a time.
type pump struct {
	from     io.Reader
	to       io.Writer
	progress func(bytes int64) // told of each step; may be nil

	// holes, if set, is to, and gets no long run of zeros written to it.
	holes io.WriteSeeker
	// skipHole, if set, moves from past bytes that are known to be zeros, and counts them.
	skipHole func() (int64, error)
}

func (p pump) run() (total int64, err error) {
	var sparse *holeWriter
	if p.holes != nil {
		sparse = &holeWriter{w: p.to, seeker: p.holes}
		p.to = sparse
	}
	buffer := newBuffer(chunkSize)
	for done := false; !done; {
		n, readErr := p.from.Read(buffer)
		step, err := p.write(buffer[:n])
		if done = readErr == io.EOF; err == nil && !done { // a wrapped EOF is a failure, as for io.Copy
			err = readErr
		}
		if err == nil && sparse != nil {
			var skipped int64
			if done {
				err = sparse.finish()
			} else if p.skipHole != nil {
				skipped, err = sparse.skipWith(p.skipHole)
			}
			step += skipped
		}
		if total += step; err != nil {
			return total, err // a blocked call may have been left behind with the buffer
		}
		if step > 0 && p.progress != nil {
			p.progress(step)
		}
	}
	freeBuffer(buffer)
	return total, nil
}

func (p pump) write(data []byte) (int64, error) {
	if len(data) == 0 {
		return 0, nil
	}
	n, err := p.to.Write(data)
	return int64(n), err
}

// A guard keeps the caller's reader or writer from holding a call past its context,
// and from miscounting.
type guard struct {
	ctx   context.Context
	grace time.Duration
}

func newGuard(ctx context.Context, c *query.Conn) guard {
	return guard{ctx, c.Session().Options().CancelGracePeriod}
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func (g guard) reader(r io.Reader) io.Reader {
	return readerFunc(func(p []byte) (int, error) {
		if err := session.ContextError(g.ctx); err != nil {
			return 0, err
		}
		return g.call(r, r.Read, p)
	})
}

func (g guard) writer(w io.Writer) io.Writer {
	return writerFunc(func(p []byte) (int, error) {
		n, err := g.call(w, w.Write, p)
		if err == nil && n < len(p) {
			err = io.ErrShortWrite
		}
		return n, err
	})
}

// call runs stream's Read or Write. After an error, that may still be using b.
func (g guard) call(stream any, f func([]byte) (int, error), b []byte) (n int, err error) {
	if g.ctx.Done() != nil && mayBlock(stream) {
		n, err = g.onGoroutine(f, b)
	} else {
		n, err = f(b)
	}
	if n < 0 || n > len(b) {
		return 0, fmt.Errorf("the reader or writer reported %d bytes of a buffer of %d", n, len(b))
	}
	return n, err
}

func mayBlock(stream any) bool {
	switch stream.(type) {
	case *bytes.Reader, *bytes.Buffer, *strings.Reader:
		return false
	}
	return stream != any(io.Discard)
}

// onGoroutine calls f on a goroutine that is left behind if it is still
// blocked after the context has ended.
func (g guard) onGoroutine(f func([]byte) (int, error), b []byte) (int, error) {
	var n int
	var err error
	work := interruptible.Start(func() { n, err = f(b) })
	if !work.Wait(g.ctx, g.grace, nil) {
		return 0, fmt.Errorf("the reader or writer is still blocked: %w", session.ContextError(g.ctx))
	}
	work.Repanic()
	return n, err
}

// readHead fills buffer, and reports whether r ended within it.
func readHead(r io.Reader, buffer []byte) (head []byte, whole bool, err error) {
	filled := 0
	for filled < len(buffer) && err == nil {
		var n int
		n, err = r.Read(buffer[filled:])
		filled += n
	}
	if err == io.EOF { // a wrapped EOF is a failure, as for io.Copy
		return buffer[:filled], true, nil
	}
	return buffer[:filled], false, err
}
