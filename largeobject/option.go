package largeobject

import "github.com/pqwire/pqwire/types"

// An Option adjusts one call of [Import] or [Export].
type Option func(*settings)

type settings struct {
	oid      types.OID
	progress func(int64)
}

// Progress is how much has been copied so far.
type Progress struct {
	Bytes int64
}

// WithProgress has report called whenever more has been copied. report runs on
// the caller's goroutine, and may use the connection.
func WithProgress(report func(Progress)) Option {
	return func(o *settings) {
		o.progress = nil
		if report != nil {
			o.progress = func(bytes int64) { report(Progress{Bytes: bytes}) }
		}
	}
}

// WithOID makes Import give the object this OID, which must be free. Export
// ignores it.
func WithOID(oid types.OID) Option {
	return func(o *settings) { o.oid = oid }
}

func collect(list []Option) (o settings) {
	for _, option := range list {
		option(&o)
	}
	return o
}
