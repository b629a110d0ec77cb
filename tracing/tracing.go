package tracing

import "context"

// A Tracer is told of each operation. Connections that share it call it concurrently.
type Tracer interface {
	// Start is called before the operation, with its caller's context. Unless it
	// returns nil, that function is called once when the operation is over, perhaps
	// on another goroutine. Neither may block or use the connection.
	Start(ctx context.Context, op Operation) (end func(Outcome))
}

// A Kind is a kind of operation. Later versions may add kinds.
type Kind string

// The kinds of operation.
const (
	Connect  Kind = "connect"  // over all hosts, until one has been logged in to
	Query    Kind = "query"    // a statement or script, until its rows are closed
	Prepare  Kind = "prepare"  // preparing or describing a statement, or opening a portal
	Copy     Kind = "copy"     // a whole stream or load
	Pipeline Kind = "pipeline" // a whole pipeline or batch
	Fastpath Kind = "fastpath" // a call, or a run of calls that are in flight together
	Cancel   Kind = "cancel"   // the effort to stop another operation
)

// An Operation is what a connection is about to do.
type Operation struct {
	Kind Kind
	SQL  string // if it has one, up to any PASSWORD clause
	// Args are the arguments of a Query or a portal, which may be secrets. They
	// must not be changed, or looked at once Start has returned.
	Args []any

	// Where it goes. For Connect, that is the first host, and PID is 0.
	Host           string
	Port           int
	User, Database string
	PID            uint32
}

// An Outcome is how an operation ended.
type Outcome struct {
	Tag string // the last command tag, such as "INSERT 0 2", if there was one
	Err error  // which can quote the arguments: see [Operation.ErrorText]
}
