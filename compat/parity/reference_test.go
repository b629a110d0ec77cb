package parity_test

import (
	"strconv"

	"github.com/pqwire/pqwire/compat/internal/libpq"
)

// reference is libpq.
type reference struct{ c *libpq.Conn }

func (r reference) txStatus() byte               { return r.c.TxStatus() }
func (r reference) parameter(name string) string { return r.c.Parameter(name) }

func outcomeOf(results ...libpq.Result) (o outcome) {
	for _, r := range results {
		o.Tag, o.Error, o.Params, o.Aborted = r.Tag, r.Error, r.Params, r.Status == "PIPELINE_ABORTED"
		if r.Status == "TUPLES_OK" || r.Columns != nil {
			o.Sets = append(o.Sets, set{r.Columns, r.Rows})
		}
	}
	return o
}

func (r reference) query(sql string, args ...*string) outcome {
	r.c.Send(sql, args...)
	return outcomeOf(r.c.Results()...)
}

func (r reference) describe(sql string) outcome { return outcomeOf(r.c.Describe(sql)) }

func (r reference) copy(sql string, transfer func() string) outcome {
	r.c.Send(sql)
	if first, _ := r.c.Next(); first.Error != nil {
		r.c.Results()
		return outcomeOf(first)
	}
	data := transfer()
	o := outcomeOf(r.c.Results()...)
	o.Data = data
	return o
}

func (r reference) copyIn(sql, data string) outcome {
	return r.copy(sql, func() string { r.c.PutCopy(data); return "" })
}

func (r reference) copyOut(sql string) outcome { return r.copy(sql, r.c.GetCopy) }

func (r reference) call(oid uint32, arg int32) outcome {
	value, result := r.c.Call(oid, arg)
	if result.Error != nil {
		return outcomeOf(result)
	}
	return outcome{Data: strconv.Itoa(int(value))}
}

func (r reference) pipeline(groups ...[]string) (all []outcome) {
	r.c.EnterPipeline()
	defer r.c.ExitPipeline()
	for _, group := range groups {
		for _, sql := range group {
			r.c.Send(sql)
		}
		r.c.Sync()
	}
	for _, group := range groups {
		// The driver's Sync repeats the first error of its group.
		var sync outcome
		for range group {
			o := outcomeOf(r.c.Results()...)
			if all = append(all, o); sync.Error == nil {
				sync.Error = o.Error
			}
		}
		for result, ok := r.c.Next(); !ok || result.Status != "PIPELINE_SYNC"; result, ok = r.c.Next() {
			if ok {
				sync.Error = result.Error
			}
		}
		all = append(all, sync)
	}
	return all
}

func (r reference) cancel(sql string, started func()) outcome {
	r.c.Send(sql)
	started()
	r.c.Cancel()
	return outcomeOf(r.c.Results()...)
}
