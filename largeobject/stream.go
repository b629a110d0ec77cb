package largeobject

import (
	"bytes"
	"fmt"
	"io"
	"strings"

	"github.com/pqwire/pqwire/internal/interruptible"
	"github.com/pqwire/pqwire/internal/session"
)

// WriteTo writes the object to w, from the offset to the end. w may use the
// connection. If w is blocked when the context ends, WriteTo returns without it.
func (o *Object) WriteTo(w io.Writer) (int64, error) { return o.writeTo(w, nil) }

func (o *Object) writeTo(w io.Writer, progress func(int64)) (total int64, err error) {
	p := o.newPeer(w)
	defer p.free()
	for {
		// The window opens fully only at the start. If w keeps using the connection,
		// whatever is fetched ahead may be dropped each time.
		n, readErr := o.readNext(p.buffer, total == 0)
		if readErr != nil && readErr != io.EOF { //nolint:errorlint // only the bare one is the end
			return total, readErr
		}
		if n > 0 {
			written, err := p.transfer(w.Write, n)
			if total += int64(written); err == nil && written < n {
				err = io.ErrShortWrite
			}
			if err != nil {
				return total, err
			}
			if progress != nil {
				progress(total)
			}
		}
		if readErr != nil {
			return total, nil
		}
	}
}

// ReadFrom writes all of r to the object, from the offset, as Write does. r may
// use the connection. If r is blocked when the context ends, ReadFrom returns
// without it.
func (o *Object) ReadFrom(r io.Reader) (int64, error) { return o.readFrom(r, nil) }

func (o *Object) readFrom(r io.Reader, progress func(int64)) (total int64, err error) {
	// Nothing is taken from r for an object that cannot store it.
	if _, err := o.Write(nil); err != nil {
		return 0, err
	}
	p := o.newPeer(r)
	defer p.free()
	for {
		n, readErr := p.transfer(r.Read, len(p.buffer))
		if n > 0 || readErr == nil {
			if _, err := o.Write(p.buffer[:n]); err != nil {
				return total, err
			}
		}
		if total += int64(n); n > 0 && progress != nil {
			progress(total)
		}
		if readErr == io.EOF { //nolint:errorlint // a wrapped one is a failure, as for io.Copy
			return total, nil
		} else if readErr != nil {
			return total, readErr
		}
	}
}

// A peer is the caller's reader or writer, and the buffer that is shared with it.
type peer struct {
	o        *Object
	buffer   []byte // nil once it has been left with a blocked call
	mayBlock bool
}

func (o *Object) newPeer(stream any) *peer {
	p := &peer{o: o, buffer: newBuffer(chunkSize)}
	switch stream.(type) {
	case *bytes.Reader, *bytes.Buffer, *strings.Reader:
	default:
		p.mayBlock = o.ctx.Done() != nil && stream != any(io.Discard)
	}
	return p
}

func (p *peer) free() { freeBuffer(p.buffer) }

// transfer calls Read or Write with the first size bytes of the buffer.
func (p *peer) transfer(f func([]byte) (int, error), size int) (n int, err error) {
	if p.mayBlock {
		n, err = p.interruptibleIO(f, p.buffer[:size])
	} else {
		n, err = f(p.buffer[:size])
	}
	if n < 0 || n > size {
		return 0, fmt.Errorf("the reader or writer reported %d bytes of a buffer of %d", n, size)
	}
	return n, err
}

// interruptibleIO calls f on a goroutine that is left behind if it is still
// blocked after the context has ended.
func (p *peer) interruptibleIO(f func([]byte) (int, error), b []byte) (int, error) {
	var n int
	var err error
	work := interruptible.Start(func() { n, err = f(b) })
	if !work.Wait(p.o.ctx, p.o.c.Session().Options().CancelGracePeriod, nil) {
		p.buffer = nil
		return 0, fmt.Errorf("the reader or writer is still blocked: %w", session.ContextError(p.o.ctx))
	}
	work.Repanic()
	return n, err
}
