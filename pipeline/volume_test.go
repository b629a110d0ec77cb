package pipeline_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/pipeline"
)

var statements = flag.Int("statements", 0, "how many statements the volume tests queue, such as 1000000")

const (
	resultSize = 1000
	groupSize  = 997
	heapLimit  = 24 << 20
)

// A volume sends numbered statements with large results, checks each result,
// and watches the heap.
type volume struct {
	count int
	peak  [2]uint64 // as seen by the sender, and by the receiver
}

func newVolume() *volume {
	switch {
	case *statements > 0:
		return &volume{count: *statements}
	case testing.Short():
		return &volume{count: 5_000}
	}
	return &volume{count: 40_000}
}

func (v *volume) sample(side, i int) {
	if i%(v.count/8+1) == v.count/9 {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		v.peak[side] = max(v.peak[side], m.HeapAlloc)
	}
}

func (v *volume) send(_ context.Context, s *pipeline.Sender) error {
	padding := strings.Repeat("x", resultSize/4)
	for i := range v.count {
		err := s.Query("SELECT $1::int, repeat($2, 4)", i, padding)
		if i%groupSize == 0 && err == nil {
			err = s.Sync()
		}
		if err != nil {
			return err
		}
		v.sample(0, i)
	}
	return s.Sync()
}

func (v *volume) receive(r *pipeline.Receiver) error {
	next := 0
	for r.Next() {
		result := r.Result()
		for result.Next() {
			var n int
			if err := result.Scan(&n, nil); err != nil {
				return err
			}
			if size := len(result.RawValues()[1]); n != next || size != resultSize {
				return fmt.Errorf("result %d is number %d and has %d bytes", next, n, size)
			}
			v.sample(1, next)
			next++
		}
		if _, err := result.Finish(); err != nil {
			return err
		}
	}
	if next != v.count {
		return fmt.Errorf("%d results for %d statements", next, v.count)
	}
	return nil
}

func (v *volume) requireBounded(t *testing.T) {
	t.Helper()
	peak := max(v.peak[0], v.peak[1])
	t.Logf("%d statements, %d MB of results, at most %.1f MB of live heap", v.count, v.count*resultSize/1e6, float64(peak)/1e6)
	require.NotZero(t, peak)
	require.Less(t, peak, uint64(min(heapLimit, v.count*resultSize/2)))
}

// openNarrow connects over TLS through small socket buffers.
func openNarrow(t *testing.T, settings string) *conn.Conn {
	t.Helper()
	config, err := conn.ParseConfig(pgtest.DSN(t) + " sslmode=require " + settings)
	require.NoError(t, err)
	config.Dialer = func(ctx context.Context, network, address string) (net.Conn, error) {
		socket, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		// A receive window below loopback's segment size stalls TCP itself.
		tcp := socket.(*net.TCPConn)
		return tcp, errors.Join(tcp.SetWriteBuffer(4<<10), tcp.SetReadBuffer(64<<10))
	}
	c, err := conn.ConnectConfig(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(func() { c.Close() })
	require.NotNil(t, c.TLS())
	return c
}

func TestQueueingEverythingBeforeReadingNeitherDeadlocksNorFillsMemory(t *testing.T) {
	v := newVolume()
	p := start(t.Context(), t, openNarrow(t, "spool_memory=65536"))
	require.NoError(t, v.send(t.Context(), &p.Sender))
	require.NoError(t, v.receive(&p.Receiver))
	require.NoError(t, p.Close())
	v.requireBounded(t)
}

func TestAStreamOfAnyLengthNeedsNoSpool(t *testing.T) {
	v := newVolume()
	c := openNarrow(t, "spool_memory=1 spool_limit=1")
	require.NoError(t, pipeline.Stream(t.Context(), c, v.send, v.receive))
	v.requireBounded(t)
}
