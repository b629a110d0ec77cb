package largeobject

import (
	"bytes"
	"fmt"
	"io"
	"runtime"
	"strings"
	"time"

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
		n, err = p.transferAside(f, p.buffer[:size])
	} else {
		n, err = f(p.buffer[:size])
	}
	if n < 0 || n > size {
		return 0, fmt.Errorf("the reader or writer reported %d bytes of a buffer of %d", n, size)
	}
	return n, err
}

// transferAside calls f on a goroutine that can be left behind, and passes on a
// panic or a Goexit as if it had not.
func (p *peer) transferAside(f func([]byte) (int, error), b []byte) (int, error) {
	var (
		n        int
		err      error
		returned bool
		panicked any
		done     = make(chan struct{})
	)
	go func() {
		defer close(done)
		defer func() { panicked = recover() }()
		n, err = f(b)
		returned = true
	}()
	if !p.wait(done) {
		p.buffer = nil
		return 0, fmt.Errorf("the reader or writer is still blocked: %w", session.ContextError(p.o.ctx))
	}
	if panicked != nil {
		panic(panicked)
	} else if !returned {
		runtime.Goexit()
	}
	return n, err
}

// wait reports whether done was closed in time. A call that is merely slow gets
// part of the grace period, since its owner will not expect it to go on after ours.
func (p *peer) wait(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	case <-p.o.ctx.Done():
	}
	timer := time.NewTimer(p.o.c.Session().Options().CancelGracePeriod / 4)
	defer timer.Stop()
	select {
	case <-done:
		return true
	case <-timer.C:
		return false
	}
}
