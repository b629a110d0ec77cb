package session

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pqwire/pqwire/protocol"
)

const (
	// keptWriteBuffer is the largest write buffer that outlives its exchange.
	keptWriteBuffer = 64 << 10

	// lastWordsWait bounds the reading that follows a failed write. On a dead
	// socket it ends at once.
	lastWordsWait = 250 * time.Millisecond
)

// The server would commit the group early, or discard the message unanswered.
var errInsideGroup = errors.New("a simple query or function call cannot come between an extended query and its Sync")

// The methods that append a message leave the buffer as it was if they fail.

// Parse appends a Parse.
func (x *Exchange) Parse(m *protocol.Parse) error {
	out, err := m.Append(x.s.out)
	return x.stage(parseRequest, out, err)
}

// Bind appends a Bind.
func (x *Exchange) Bind(m *protocol.Bind) error {
	out, err := m.Append(x.s.out)
	return x.stage(bindRequest, out, err)
}

// Describe appends a Describe of a statement or a portal.
func (x *Exchange) Describe(kind byte, name string) error {
	out, err := (&protocol.Describe{Kind: kind, Name: name}).Append(x.s.out)
	if kind == protocol.KindStatement {
		return x.stage(describeStatementRequest, out, err)
	}
	return x.stage(describePortalRequest, out, err)
}

// Execute appends an Execute; maxRows 0 means no limit.
func (x *Exchange) Execute(portal string, maxRows uint32) error {
	if portal != "" { // it may have been bound earlier, so no BindComplete announces this run
		x.mayHaveRun.Store(true)
	}
	out, err := (&protocol.Execute{Portal: portal, MaxRows: maxRows}).Append(x.s.out)
	return x.stage(executeRequest, out, err)
}

// Release appends the Close message for a statement or a portal.
func (x *Exchange) Release(kind byte, name string) error {
	out, err := (&protocol.Close{Kind: kind, Name: name}).Append(x.s.out)
	return x.stage(closeRequest, out, err)
}

// Sync appends a Sync.
func (x *Exchange) Sync() {
	x.s.out, _ = (&protocol.Sync{}).Append(x.s.out)
	x.s.ledger.stage(syncRequest)
}

// RequestFlush appends the Flush message, which makes the server send what it has.
func (x *Exchange) RequestFlush() {
	x.s.out, _ = (&protocol.Flush{}).Append(x.s.out)
}

// Query appends a simple query.
func (x *Exchange) Query(sql string) error {
	if x.s.ledger.stagedGroup.open {
		return errInsideGroup
	}
	out, err := (&protocol.Query{SQL: sql}).Append(x.s.out)
	return x.stage(queryRequest, out, err)
}

// Call appends a FunctionCall.
func (x *Exchange) Call(m *protocol.FunctionCall) error {
	if x.s.ledger.stagedGroup.open {
		return errInsideGroup
	}
	out, err := m.Append(x.s.out)
	return x.stage(callRequest, out, err)
}

// CopyData appends a CopyData.
func (x *Exchange) CopyData(data []byte) (err error) {
	x.s.out, err = (&protocol.CopyData{Data: data}).Append(x.s.out)
	return err
}

// CopyDone appends a CopyDone. To fail a COPY, close the exchange instead.
func (x *Exchange) CopyDone() {
	x.s.out, _ = (&protocol.CopyDone{}).Append(x.s.out)
	x.s.ledger.stage(copyEndRequest)
}

func (x *Exchange) stage(r request, out []byte, err error) error {
	if err != nil {
		return err
	}
	x.s.out = out
	x.s.ledger.stage(r)
	return nil
}

// Unsent is the number of bytes appended since the last flush.
func (x *Exchange) Unsent() int { return len(x.s.out) }

// Discard drops what was appended since the last flush.
func (x *Exchange) Discard() {
	x.s.out = x.s.out[:0]
	x.s.ledger.dropStaged()
}

// Flush writes the appended messages. If the write blocks, replies are set
// aside for Receive meanwhile, so no other goroutine may be receiving. Once Err
// is set, Flush sends nothing and returns it.
func (x *Exchange) Flush() error {
	if err := x.mayFlush(); err != nil {
		return err
	}
	return x.flush()
}

// FlushDuplex is Flush for a sender whose replies another goroutine is
// receiving. It blocks for as long as that goroutine holds the server up.
func (x *Exchange) FlushDuplex() error {
	if err := x.mayFlush(); err != nil {
		return err
	}
	if err := x.write(false); err != nil {
		return x.lost(err)
	}
	return nil
}

func (x *Exchange) mayFlush() error {
	if x.released {
		return x.releasedError()
	}
	err := x.Err()
	if err != nil && !x.sentWork.Load() {
		return NotRun(err)
	}
	return err
}

func (x *Exchange) flush() error {
	if x.inFlight > 0 && x.s.ledger.front() == noRequest {
		x.inFlight = 0
	}
	x.inFlight = min(x.inFlight, safeWindow) + len(x.s.out)
	if err := x.write(x.inFlight > x.s.link.window); err != nil {
		return x.lost(x.explainWriteError(err))
	}
	return nil
}

func (x *Exchange) write(mayBlock bool) (err error) {
	s := x.s
	if len(s.out) == 0 {
		return s.Err()
	}
	// Nothing announces the start of a Query or a FunctionCall.
	unannounced := slices.Contains(s.ledger.staged, queryRequest) || slices.Contains(s.ledger.staged, callRequest)
	if unannounced {
		x.mayHaveRun.Store(true)
	}
	first := (unannounced || slices.Contains(s.ledger.staged, executeRequest)) && !x.sentWork.Swap(true)
	s.ledger.publish()
	if s.options.Tracer != nil {
		s.options.Tracer.Frontend(s.out)
	}
	var n int
	if mayBlock {
		n, err = s.link.writeBesideReader(s.out)
	} else {
		n, err = s.link.conn.Write(s.out)
	}
	s.out = s.out[:0]
	if err == nil {
		return nil
	}
	// Only the kernel's count is proof: a wrapper may have sent more than it says.
	if first && n == 0 && s.link.plain {
		x.sentWork.Store(false)
	}
	return fmt.Errorf("writing to the server: %w", err)
}

// explainWriteError looks for the server's last words, which say more than a
// broken pipe does.
func (x *Exchange) explainWriteError(err error) error {
	deadline := time.Now().Add(lastWordsWait)
	x.s.link.setReadDeadline(deadline)
	for time.Now().Before(deadline) {
		typ, body, readErr := x.s.reader.Next()
		if readErr != nil {
			break
		}
		if typ == protocol.TypeBindComplete {
			x.mayHaveRun.Store(true)
		}
		if typ == protocol.TypeErrorResponse {
			if e := ServerError(ParseError(body)); e != nil && endsSession(e) {
				return e
			}
		}
	}
	return err
}

// InGroup reports whether extended messages have been appended since the last Sync.
func (x *Exchange) InGroup() bool { return x.s.ledger.stagedGroup.open }
