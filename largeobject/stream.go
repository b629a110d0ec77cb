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
	s := o.newUserStream(w)
	defer s.free()
	for {
		// Only the first read asks for full read-ahead. If w uses the connection, what
		// was fetched ahead may be dropped, and should not be fetched in full each time.
		n, readErr := o.readNext(s.buffer, total == 0)
		if readErr != nil && readErr != io.EOF { //nolint:errorlint // a wrapped EOF is a failure
			return total, readErr
		}
		if n > 0 {
			written, err := s.transfer(w.Write, n)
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
	s := o.newUserStream(r)
	defer s.free()
	for {
		n, readErr := s.transfer(r.Read, len(s.buffer))
		if n > 0 || readErr == nil {
			if _, err := o.Write(s.buffer[:n]); err != nil {
				return total, err
			}
		}
		if total += int64(n); n > 0 && progress != nil {
			progress(total)
		}
		if readErr == io.EOF { //nolint:errorlint // a wrapped EOF is a failure, as for io.Copy
			return total, nil
		} else if readErr != nil {
			return total, readErr
		}
	}
}

// A userStream is the caller's reader or writer, and the buffer that is shared with it.
type userStream struct {
	o        *Object
	buffer   []byte // nil once a blocked call was left behind with it
	mayBlock bool
}

func (o *Object) newUserStream(stream any) *userStream {
	s := &userStream{o: o, buffer: newBuffer(chunkSize)}
	switch stream.(type) {
	case *bytes.Reader, *bytes.Buffer, *strings.Reader:
	default:
		s.mayBlock = o.ctx.Done() != nil && stream != any(io.Discard)
	}
	return s
}

func (s *userStream) free() { freeBuffer(s.buffer) }

// transfer calls Read or Write with the first size bytes of the buffer.
func (s *userStream) transfer(f func([]byte) (int, error), size int) (n int, err error) {
	if s.mayBlock {
		n, err = s.interruptibleIO(f, s.buffer[:size])
	} else {
		n, err = f(s.buffer[:size])
	}
	if n < 0 || n > size {
		return 0, fmt.Errorf("the reader or writer reported %d bytes of a buffer of %d", n, size)
	}
	return n, err
}

// interruptibleIO calls f on a goroutine that is left behind if it is still
// blocked after the context has ended.
func (s *userStream) interruptibleIO(f func([]byte) (int, error), b []byte) (int, error) {
	var n int
	var err error
	work := interruptible.Start(func() { n, err = f(b) })
	if !work.Wait(s.o.ctx, s.o.c.Session().Options().CancelGracePeriod, nil) {
		s.buffer = nil
		return 0, fmt.Errorf("the reader or writer is still blocked: %w", session.ContextError(s.o.ctx))
	}
	work.Repanic()
	return n, err
}
