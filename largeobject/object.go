package largeobject

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"sync"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/query"
	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/internal/state"
	"github.com/pqwire/pqwire/tracing"
	"github.com/pqwire/pqwire/types"
)

// MaxSize is the size of the largest object, just under 4 TiB.
const MaxSize int64 = math.MaxInt32 * pageSize

var (
	// ErrNoTransaction means that Open was called outside a transaction, where the
	// server would close the object at once. Nothing was sent.
	ErrNoTransaction = errors.New("a large object can only be open inside a transaction: call Begin first")

	// ErrReadOnly means that an object not opened with [ReadWrite] was written to
	// or truncated. Nothing was sent, and the transaction goes on.
	ErrReadOnly = errors.New("it was opened for reading: open it with largeobject.ReadWrite")

	errScopeEnded       = fmt.Errorf("the transaction or savepoint that it was opened in has ended, so open it again: %w", conn.ErrTxDone)
	errTxFailed         = errors.New("the transaction has failed because of an earlier error: roll it back")
	errDescriptorClosed = fmt.Errorf("Unlink or a statement has closed its descriptor: %w", fs.ErrClosed)
)

// A Mode says what an object is opened for.
type Mode int

// The modes.
const (
	// Read sees every write so far, as a file that is open for reading does.
	Read Mode = iota + 1
	// ReadWrite is Read, and can write too. It is libpq's INV_READ|INV_WRITE.
	ReadWrite
	// Snapshot reads the object as it was at Open, whoever changes it afterwards,
	// its own transaction included. It is libpq's INV_READ.
	Snapshot
)

// An Object is an open large object. It lasts until Close, or until the end of
// the transaction or savepoint that it was opened in; after that its methods
// return [conn.ErrTxDone].
//
// Its methods may be called from several goroutines, and take turns. Between
// them the connection is free for other statements and other objects.
type Object struct {
	// Fixed after Open.
	ctx        context.Context
	c          *query.Conn
	oid        types.OID
	mode       Mode
	traced     bool
	descriptor *descriptor
	scope      *state.Scope

	mu            sync.Mutex
	position      int64 // guarded by mu
	closed        bool  // guarded by mu
	exchangeState       // guarded by mu

	// Guarded by mu, except that while the exchange is suspended they belong to the
	// goroutine that takes it over.
	callWindow
	reads  readAhead
	writes writeBehind
}

var (
	_ io.ReadWriteSeeker = (*Object)(nil)
	_ io.ReaderAt        = (*Object)(nil)
	_ io.WriterAt        = (*Object)(nil)
	_ io.WriterTo        = (*Object)(nil)
	_ io.ReaderFrom      = (*Object)(nil)
	_ io.Closer          = (*Object)(nil)
)

// Open opens an object in c's transaction. ctx governs every call on the Object.
func Open(ctx context.Context, c *conn.Conn, oid types.OID, mode Mode) (*Object, error) {
	span := (*query.Conn)(c).Trace(ctx, tracing.Fastpath, "", nil)
	o, err := openUntraced(ctx, c, oid, mode)
	if err == nil {
		o.traced = true
	}
	return o, span.End("", err)
}

// openUntraced is Open for Import and Export, which are traced as a whole.
func openUntraced(ctx context.Context, c *conn.Conn, oid types.OID, mode Mode) (*Object, error) {
	o := &Object{ctx: ctx, c: (*query.Conn)(c), oid: oid, mode: mode}
	if mode < Read || mode > Snapshot {
		return nil, o.wrapError("opening", fmt.Errorf("mode %d is not Read, ReadWrite or Snapshot", mode))
	}
	x, err := o.c.Exchange(ctx)
	if err == nil {
		err = x.Close(o.open(x))
	}
	if err != nil {
		return nil, o.wrapError("opening", classify(err))
	}
	return o, nil
}

func (o *Object) open(x *session.Exchange) error {
	if x.Session().Status() == session.StatusIdle {
		return ErrNoTransaction
	}
	x.CannotCommit()
	flags := uint32(invRead)
	if o.mode == ReadWrite {
		flags |= invWrite
	}
	number, err := call(o.c, x, loOpen, be32(o.oid), be32(flags))
	if err != nil {
		return err
	}
	o.descriptor = query.Attachment[descriptors](o.c).register(uint32(number), o.oid)
	o.scope = o.c.State().Scope()
	return nil
}

// OID returns the object's OID.
func (o *Object) OID() types.OID { return o.oid }

// Seek sets the offset of the next Read or Write, which may lie past the end.
// Only [io.SeekEnd] asks the server.
func (o *Object) Seek(offset int64, whence int) (int64, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	var size, position int64
	err := o.use(func() (err error) {
		if whence == io.SeekEnd {
			size, err = o.size()
		}
		return err
	})
	if err == nil {
		position, err = seekTo(offset, whence, o.position, size)
	}
	if err != nil {
		return 0, o.wrapError("seeking in", err)
	}
	o.position = position
	return position, nil
}

func seekTo(offset int64, whence int, position, size int64) (int64, error) {
	var base int64
	switch whence {
	case io.SeekStart:
	case io.SeekCurrent:
		base = position
	case io.SeekEnd:
		base = size
	default:
		return 0, fmt.Errorf("whence is %d, not io.SeekStart, io.SeekCurrent or io.SeekEnd: %w", whence, fs.ErrInvalid)
	}
	if offset < -base || offset > MaxSize-base {
		return 0, fmt.Errorf("offset %d from %d is outside 0 to %d: %w", offset, base, MaxSize, fs.ErrInvalid)
	}
	return base + offset, nil
}

// Size returns the object's length in bytes. It leaves the offset alone.
func (o *Object) Size() (size int64, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	err = o.use(func() (err error) {
		size, err = o.size()
		return err
	})
	return size, o.wrapError("measuring", err)
}

func (o *Object) size() (int64, error) {
	if o.mode == Read {
		return o.sizeByNewDescriptor()
	}
	size, err := o.callAndWait(loSeek, o.descriptor.number, be64(0), be32(io.SeekEnd))
	o.serverOffset = size
	return size, err
}

// sizeByNewDescriptor measures through a new descriptor, because a read-only one
// does not see writes made after it was opened.
func (o *Object) sizeByNewDescriptor() (int64, error) {
	opened, err := o.callAndWait(loOpen, be32(o.oid), be32(invRead))
	if err != nil {
		return 0, err
	}
	number := be32(uint32(opened))
	if err := o.appendCall(pendingCall{}, loSeek, number, be64(0), be32(io.SeekEnd)); err != nil {
		return 0, err
	}
	if err := o.appendCall(pendingCall{purpose: forSuccess}, loClose, number); err != nil {
		return 0, err
	}
	if err := o.drain(); err != nil {
		return 0, err
	}
	return o.number, nil
}

// Truncate cuts the object to size bytes, or extends it with zeros that take no
// space. It leaves the offset alone.
func (o *Object) Truncate(size int64) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	err := o.checkWrite(size, 0)
	if err == nil {
		err = o.use(func() error {
			o.dropReads()
			_, err := o.callAndWait(loTruncate, o.descriptor.number, be64(size))
			return err
		})
	}
	return o.wrapError("truncating", err)
}

// Close flushes the object and closes it. The transaction stays open.
func (o *Object) Close() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	err := o.use(func() error {
		o.dropReads()
		_, err := o.callAndWait(loClose, o.descriptor.number)
		return err
	})
	o.closed = o.closed || !errors.Is(err, session.ErrBusy)
	return o.wrapError("closing", err)
}

func (o *Object) wrapError(doing string, err error) error {
	if err == nil {
		return nil
	}
	if o.mode == Read { // it reads and measures by OID
		err = classify(err)
	}
	return fmt.Errorf("%s large object %d: %w", doing, o.oid, err)
}
