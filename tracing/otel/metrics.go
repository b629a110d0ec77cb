package pqotel

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/pqwire/pqwire/pool"
)

// ObservePool reports p's Stats as metrics, each time they are collected and until
// Unregister. name tells the pool from others. A nil provider means the global one.
func ObservePool(provider metric.MeterProvider, name string, p *pool.Pool) (metric.Registration, error) {
	if p == nil {
		return nil, errors.New("the *pool.Pool is nil: call ObservePool after pool.New has succeeded")
	}
	if provider == nil {
		provider = otel.GetMeterProvider()
	}
	in := instruments{meter: provider.Meter(scope)}
	var (
		count      = in.level("db.client.connection.count", "{connection}", "Connections, by state.")
		limit      = in.level("db.client.connection.max", "{connection}", "The limit on connections.")
		pending    = in.level("db.client.connection.pending_requests", "{request}", "Calls that are waiting for a connection.")
		timeouts   = in.total("db.client.connection.timeouts", "{timeout}", "Calls whose context ended while they waited.")
		connecting = in.level("pqwire.pool.connecting", "{connection}", "Connections that are being opened.")
		opened     = in.total("pqwire.pool.opened", "{connection}", "Connections that were opened.")
		closed     = in.total("pqwire.pool.closed", "{connection}", "Connections that were closed, by reason.")
		acquired   = in.total("pqwire.pool.acquired", "{request}", "Times that a connection was taken.")
		waited     = in.total("pqwire.pool.waited", "{request}", "Times that taking one had to wait.")
		waitTime   = in.seconds("pqwire.pool.wait_time", "The length of those waits, in all.")
		shared     = in.total("pqwire.pool.shared", "{statement}", "Statements that were pipelined with others.")
	)
	if in.err != nil {
		return nil, in.err
	}
	named := attribute.String("db.client.connection.pool.name", exportable(name))
	whole := metric.WithAttributes(named)
	const state, reason = attribute.Key("db.client.connection.state"), attribute.Key("pqwire.pool.reason")
	return in.meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		s := p.Stats()
		o.ObserveInt64(count, int64(s.Idle), metric.WithAttributes(named, state.String("idle")))
		o.ObserveInt64(count, int64(s.InUse), metric.WithAttributes(named, state.String("used")))
		o.ObserveInt64(limit, int64(s.MaxConns), whole)
		o.ObserveInt64(pending, int64(s.Waiting), whole)
		o.ObserveInt64(timeouts, s.GaveUp, whole)
		o.ObserveInt64(connecting, int64(s.Connecting), whole)
		o.ObserveInt64(opened, s.Opened, whole)
		o.ObserveInt64(closed, s.ClosedOld, metric.WithAttributes(named, reason.String("lifetime")))
		o.ObserveInt64(closed, s.ClosedIdle, metric.WithAttributes(named, reason.String("idle")))
		o.ObserveInt64(closed, s.Closed-s.ClosedOld-s.ClosedIdle, metric.WithAttributes(named, reason.String("other")))
		o.ObserveInt64(acquired, s.Acquired, whole)
		o.ObserveInt64(waited, s.Waited, whole)
		o.ObserveFloat64(waitTime, s.WaitTime.Seconds(), whole)
		o.ObserveInt64(shared, s.Shared, whole)
		return nil
	}, in.all...)
}

// instruments makes and lists instruments, and keeps their errors for one check.
type instruments struct {
	meter metric.Meter
	all   []metric.Observable
	err   error
}

func (in *instruments) add(instrument metric.Observable, err error) {
	in.all, in.err = append(in.all, instrument), errors.Join(in.err, err)
}

func (in *instruments) level(name, unit, about string) metric.Int64Observable {
	instrument, err := in.meter.Int64ObservableUpDownCounter(name, metric.WithUnit(unit), metric.WithDescription(about))
	in.add(instrument, err)
	return instrument
}

func (in *instruments) total(name, unit, about string) metric.Int64Observable {
	instrument, err := in.meter.Int64ObservableCounter(name, metric.WithUnit(unit), metric.WithDescription(about))
	in.add(instrument, err)
	return instrument
}

func (in *instruments) seconds(name, about string) metric.Float64Observable {
	instrument, err := in.meter.Float64ObservableCounter(name, metric.WithUnit("s"), metric.WithDescription(about))
	in.add(instrument, err)
	return instrument
}
