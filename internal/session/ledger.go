package session

import (
	"sync"

	"github.com/pqwire/pqwire/protocol"
)

// A request is a frontend message that the ledger has to account for.
type request byte

const (
	noRequest request = iota
	parseRequest
	bindRequest
	describeStatementRequest
	describePortalRequest
	executeRequest
	closeRequest
	syncRequest
	queryRequest
	emptyQueryRequest // a Query with no statement, which some servers answer with ReadyForQuery alone
	callRequest
	copyEndRequest // CopyDone or CopyFail: has no reply of its own
)

func (r request) String() string {
	return [...]string{"no request", "Parse", "Bind", "Describe", "Describe", "Execute", "Close", "Sync", "Query", "Query", "FunctionCall", "CopyDone"}[r]
}

// A phase is how far the reply to the oldest request has come.
type phase byte

const (
	phaseStart    phase = iota
	phaseParams         // ParameterDescription seen
	phaseRows           // inside a result set
	phaseBetween        // a result, or the server's half of a COPY, has ended
	phaseFinished       // only ReadyForQuery is left
	phaseCopyIn
	phaseCopyOut
	phaseCopyBoth
	phaseCopyTail // the server has ended its half of COPY BOTH
)

// A group describes the extended messages since the last Sync.
type group struct {
	open     bool // there are some
	executed bool // one is an Execute, whose work a Sync would commit
}

// The ledger records what the server owes, and checks each reply against it.
type ledger struct {
	// The sender's side.
	staged       []request // appended but not written
	stagedGroup  group
	writtenGroup group

	mu      sync.Mutex
	written []request // guarded by mu; passes from sender to receiver

	// The receiver's side.
	owed     []request
	head     int
	phase    phase
	skipping bool // the server discards everything up to the next Sync
}

func (l *ledger) stage(r request) {
	l.staged = append(l.staged, r)
	switch r {
	case syncRequest:
		l.stagedGroup = group{}
	case executeRequest:
		l.stagedGroup = group{open: true, executed: true}
	case queryRequest, emptyQueryRequest, callRequest, copyEndRequest:
	default:
		l.stagedGroup.open = true
	}
}

// publish must precede the write, as the reply may overtake its return.
func (l *ledger) publish() {
	l.mu.Lock()
	l.written = append(l.written, l.staged...)
	l.mu.Unlock()
	l.staged, l.writtenGroup = l.staged[:0], l.stagedGroup
}

func (l *ledger) dropStaged() {
	l.staged, l.stagedGroup = l.staged[:0], l.writtenGroup
}

// at returns the i-th request that is written and unanswered.
func (l *ledger) at(i int) request {
	if l.head+i >= len(l.owed) {
		l.mu.Lock()
		l.owed = append(append(l.owed[:0], l.owed[l.head:]...), l.written...)
		l.head, l.written = 0, l.written[:0]
		l.mu.Unlock()
		if i >= len(l.owed) {
			return noRequest
		}
	}
	return l.owed[l.head+i]
}

// front returns the request that the next reply answers.
func (l *ledger) front() request {
	for {
		r := l.at(0)
		if r == noRequest || r == syncRequest || r != copyEndRequest && !l.skipping {
			return r
		}
		l.head++
	}
}

func (l *ledger) pop() {
	l.head++
	l.phase = phaseStart
}

// awaitsCopyData reports whether the server will wait for ever unless we end a COPY.
func (l *ledger) awaitsCopyData() bool {
	switch l.phase {
	case phaseCopyIn, phaseCopyBoth, phaseCopyTail:
		return l.at(1) != copyEndRequest
	default:
		return false
	}
}

// endCopy strikes the CopyDone or CopyFail that belonged to the COPY just
// ended, so that it is not counted for a later COPY of the same Query.
func (l *ledger) endCopy() {
	if l.at(1) == copyEndRequest {
		l.owed[l.head+1] = l.owed[l.head]
		l.head++
	}
	l.phase = phaseBetween
}

// accept enters a reply, and reports whether the protocol allows it here.
func (l *ledger) accept(typ byte) bool {
	r := l.front()
	if typ == protocol.TypeErrorResponse {
		return l.acceptError(r)
	}
	var last bool
	switch r {
	case executeRequest, queryRequest, emptyQueryRequest:
		return l.acceptResult(r, typ)
	case parseRequest:
		last = typ == protocol.TypeParseComplete
	case bindRequest:
		last = typ == protocol.TypeBindComplete
	case closeRequest:
		last = typ == protocol.TypeCloseComplete
	case describeStatementRequest, describePortalRequest:
		if r == describeStatementRequest && l.phase == phaseStart {
			l.phase = phaseParams
			return typ == protocol.TypeParameterDescription
		}
		last = typ == protocol.TypeRowDescription || typ == protocol.TypeNoData
	case syncRequest:
		l.skipping = false
		last = typ == protocol.TypeReadyForQuery
	case callRequest:
		if l.phase == phaseStart {
			l.phase = phaseFinished
			return typ == protocol.TypeFunctionCallResponse
		}
		last = typ == protocol.TypeReadyForQuery
	}
	if last {
		l.pop()
	}
	return last
}

func (l *ledger) acceptError(r request) bool {
	switch r {
	case noRequest:
		return false
	case syncRequest, queryRequest, emptyQueryRequest, callRequest:
		// A Query or call can fail a second time while it commits.
		l.phase = phaseFinished
	default:
		l.pop()
		l.skipping = true
	}
	return true
}

// acceptResult enters a reply to Query or Execute.
func (l *ledger) acceptResult(r request, typ byte) bool {
	simple := r != executeRequest
	ready := l.phase == phaseStart || simple && l.phase == phaseBetween // for a new result
	switch typ {
	case protocol.TypeDataRow:
		if ready && !simple {
			l.phase = phaseRows
		}
		return l.phase == phaseRows
	case protocol.TypeRowDescription:
		if l.phase == phaseCopyTail { // the end of a timeline names the next one
			l.endCopy()
			ready = true
		}
		l.phase = phaseRows
		return ready && simple
	case protocol.TypeCommandComplete:
		switch l.phase {
		case phaseFinished, phaseCopyOut:
			return false
		case phaseCopyIn:
			if l.awaitsCopyData() {
				return false
			}
			l.endCopy()
		case phaseCopyBoth, phaseCopyTail: // a walsender that shuts down sends no CopyDone
			l.endCopy()
		}
	case protocol.TypeEmptyQueryResponse:
		if !ready {
			return false
		}
	case protocol.TypePortalSuspended:
		if simple || l.phase != phaseRows {
			return false
		}
	case protocol.TypeReadyForQuery:
		allowed := simple && (l.phase == phaseBetween || l.phase == phaseFinished) || r == emptyQueryRequest && l.phase == phaseStart
		l.pop()
		return allowed
	default:
		return l.acceptCopy(typ, ready)
	}
	l.phase = phaseBetween
	if !simple {
		l.pop()
	}
	return true
}

func (l *ledger) acceptCopy(typ byte, ready bool) bool {
	switch typ {
	case protocol.TypeCopyInResponse:
		l.phase = phaseCopyIn
		return ready
	case protocol.TypeCopyOutResponse:
		l.phase = phaseCopyOut
		return ready
	case protocol.TypeCopyBothResponse:
		l.phase = phaseCopyBoth
		return ready
	case protocol.TypeCopyData: // a walsender's keepalive can trail its CopyDone
		return l.phase == phaseCopyOut || l.phase == phaseCopyBoth || l.phase == phaseCopyTail
	case protocol.TypeCopyDone:
		switch l.phase {
		case phaseCopyOut:
			l.phase = phaseBetween
			return true
		case phaseCopyBoth:
			l.phase = phaseCopyTail
			return true
		}
	}
	return false
}
