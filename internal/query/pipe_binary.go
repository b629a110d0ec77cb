package query

import (
	"sync/atomic"
	"time"

	"github.com/pqwire/pqwire/protocol"
	"github.com/pqwire/pqwire/types"
)

// A long pipeline is as fast as the server, which reads numbers and times faster
// in binary. That takes their exact types, and remembered ones may be stale. So
// a statement that has run this often since its Parse is described, and once
// the answer happens to be in, it holds until the next Parse.
const describeAfterRuns = 32

// sureTypes is where the receiver leaves the parameter types of one Parse.
type sureTypes = atomic.Pointer[[]uint32]

// countRun notes a run of t as the named statement.
func (p *Pipe) countRun(t *pipeText, name string) {
	if t.runsEra != p.send.era+1 {
		t.runsEra, t.runs, t.sure = p.send.era+1, 0, nil
	}
	if t.runs++; t.runs != describeAfterRuns {
		return
	}
	sure := new(sureTypes)
	t.sure = sure
	p.typesDue.Add(1)
	_ = p.x.Describe(protocol.KindStatement, name)
	p.x.RequestFlush()
	p.stage(pipeOp{kind: PipeDescribe, detail: &pipeDetail{
		onParams: func(oids []uint32) { sure.Store(&oids) },
		done:     func(error) { p.typesDue.Add(-1) },
	}})
}

// sureParams returns t's parameter types if they are certain.
func (p *Pipe) sureParams(t *pipeText) []uint32 {
	if t.sure != nil && t.runsEra == p.send.era+1 {
		if oids := t.sure.Load(); oids != nil {
			return *oids
		}
	}
	return nil
}

// distrustTypes is for a text that is about to be parsed again. A function that
// ran in between may have changed its types, and binary would then be misread.
func (p *Pipe) distrustTypes(t *pipeText, args []any) error {
	relied := p.sureParams(t) != nil
	if t.runs, t.sure = 0, nil; !relied {
		return nil
	}
	return p.encode(t, args)
}

// pollForTypes reads what has arrived, up to the descriptions that are due.
func (p *Pipe) pollForTypes() {
	p.keepLent()
	r := &p.receive
	r.polling, r.dry = true, false
	for p.typesDue.Load() > 0 && !r.dry {
		p.shelveOne()
	}
	r.polling = false
}

// encodeBinary adds argument i in binary if its Go type is the plain match of
// its parameter's. It reports whether it did.
func (p *Pipe) encodeBinary(oid uint32, i int, args []any) bool {
	var plain bool
	switch args[i].(type) {
	case int, int32, int64:
		plain = oid == types.Int4OID || oid == types.Int8OID
	case float64:
		plain = oid == types.Float8OID
	case bool:
		plain = oid == types.BoolOID
	case time.Time:
		plain = oid == types.TimestamptzOID
	}
	if !plain {
		return false
	}
	a := &p.c.args
	out, _, err := p.c.session.Settings().EncodeBinary(a.arena, oid, args[i])
	if err != nil {
		return false // as text it fails in the usual way
	}
	a.formats = append(a.formats, make([]int16, len(args)-len(a.formats))...)
	a.formats[i] = types.Binary
	a.values, a.arena = append(a.values, out[len(a.arena):]), out
	return true
}
