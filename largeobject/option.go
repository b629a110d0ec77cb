package largeobject

import "github.com/pqwire/pqwire/types"

// An Option adjusts one call of [Import], [Export], [ImportAll] or [ExportAll].
type Option func(*settings)

type settings struct {
	oid   types.OID
	holes bool
	meter meter
}

// Progress is how much has been copied so far.
type Progress struct {
	Bytes int64
	// Objects counts those that [ImportAll], [ExportAll] or [Copy] is done with.
	Objects int64
	// TotalObjects is how many there are. Only Copy knows that.
	TotalObjects int64
}

// WithProgress has report called whenever more has been copied. report runs on
// the caller's goroutine, and may use the connection.
func WithProgress(report func(Progress)) Option {
	return func(o *settings) { o.meter.report = report }
}

// WithOID makes Import give the object this OID, which must be free. The other
// functions ignore it.
func WithOID(oid types.OID) Option {
	return func(o *settings) { o.oid = oid }
}

// WithHoles keeps sparse data sparse: a run of 64 KiB or more of zeros is not
// written, and so takes no space. It still reads as zeros.
//
// An export does so only if its writer is an [io.Seeker], which must then be an
// empty regular file that is not open for appending. It makes no hole if the role can
// see that the object has none.
func WithHoles() Option {
	return func(o *settings) { o.holes = true }
}

func collect(list []Option) *settings {
	o := new(settings)
	for _, option := range list {
		option(o)
	}
	return o
}

// A meter adds up progress, and reports it.
type meter struct {
	report func(Progress) // may be nil
	done   Progress
}

func (m *meter) add(objects, bytes int64) {
	m.done.Objects += objects
	m.done.Bytes += bytes
	if m.report != nil && objects+bytes > 0 {
		m.report(m.done)
	}
}

func (m *meter) addBytes(bytes int64) { m.add(0, bytes) }
