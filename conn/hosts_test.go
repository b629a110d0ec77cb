package conn_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/cluster"
	"github.com/pqwire/pqwire/internal/testing/fakeserver"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
)

func loopbackPorts(ports ...int) string {
	list := strings.Trim(strings.ReplaceAll(fmt.Sprint(ports), " ", ","), "[]")
	return " host=" + strings.Repeat(",127.0.0.1", len(ports))[1:] + " port=" + list
}

func refusingServer(t *testing.T, sqlState string) *fakeserver.Server {
	return fakeserver.Start(t, fakeserver.Options{Stage: fakeserver.Started}, func(c *fakeserver.Conn) {
		c.Send(fakeserver.Error("FATAL", sqlState, "not now"))
	})
}

func TestWhichFailuresLeadToTheNextHost(t *testing.T) {
	emptyHome(t)
	server := pgtest.Server(t)
	then := func(first *fakeserver.Server) string { return loopbackPorts(first.Port, server.Port) }
	hangsUp := fakeserver.Start(t, fakeserver.Options{Stage: fakeserver.Started}, func(*fakeserver.Conn) {})
	trusting := fakeserver.Start(t, fakeserver.Options{}, (*fakeserver.Conn).Drain)
	afterLogin := fakeserver.Start(t, fakeserver.Options{Stage: fakeserver.Started}, func(c *fakeserver.Conn) {
		c.SendRaw(fakeserver.Frame('R', make([]byte, 4)))
		c.Send(fakeserver.Error("FATAL", "57P03", "not now"))
	})
	checkLogins(t, server.DSN(), []loginCase{
		{settings: "host=" + t.TempDir() + ",127.0.0.1"},
		{settings: loopbackPorts(70000, server.Port)},
		{settings: then(refusingServer(t, "57P03"))},
		{settings: then(refusingServer(t, "53300")), refusal: "53300"},
		{settings: then(refusingServer(t, "28P01")), refusal: "28P01"},
		{settings: then(afterLogin), refusal: "57P03"},
		{settings: then(hangsUp), refusal: "closed the connection"},
		{settings: then(trusting) + " sslmode=require", refusal: "does not offer TLS"},
		{settings: then(trusting) + " require_auth=scram-sha-256", refusal: "require_auth"},
		{settings: "host='' hostaddr=127.0.0.1"},
		{settings: "host=never.resolved.test hostaddr=127.0.0.1"},
		{settings: "hostaddr=localhost", refusal: "numeric IP address"},
	})
}

func TestConnectTimeoutRestartsForEachHost(t *testing.T) {
	silent := fakeserver.Start(t, fakeserver.Options{Stage: fakeserver.Accepted}, (*fakeserver.Conn).Drain)
	starting := refusingServer(t, "57P03")
	config := parsedConfig(t, silent.DSN()+" connect_timeout=1"+loopbackPorts(silent.Port, starting.Port))
	require.Equal(t, time.Second, config.ConnectTimeout)
	_, err := conn.ConnectConfig(t.Context(), config)
	assert.ErrorContains(t, err, "connect_timeout of 1s expired")
	assert.ErrorIs(t, err, os.ErrDeadlineExceeded)
	assert.NotErrorIs(t, err, context.DeadlineExceeded, "the caller's context has not ended")
	assert.Equal(t, "57P03", loginState(err))
}

// fakeNetwork has the name db.test for three addresses. None is really dialled:
// 192.0.2.3 leads to target, and the others are refused.
func fakeNetwork(config *conn.Config, target string) *[]string {
	var dialled []string
	config.Resolver = func(_ context.Context, host string) ([]string, error) {
		if host != "db.test" {
			return nil, errors.New("no such host")
		}
		return []string{"192.0.2.1", "2001:db8::2", "192.0.2.3"}, nil
	}
	config.Dialer = func(ctx context.Context, network, address string) (net.Conn, error) {
		if dialled = append(dialled, address); address != "192.0.2.3:5432" {
			return nil, errors.New("refused")
		}
		return new(net.Dialer).DialContext(ctx, network, target)
	}
	return &dialled
}

func TestFailureListsEveryHostAndAddress(t *testing.T) {
	config := parsedConfig(t, "host=gone.test,db.test user=alice dbname=shop sslmode=disable")
	fakeNetwork(config, refusingServer(t, "53300").Addr)
	_, err := conn.ConnectConfig(t.Context(), config)
	assert.EqualError(t, err, `cannot connect as "alice" to database "shop":
	gone.test:5432: no such host
	db.test:5432 (192.0.2.1:5432): refused
	db.test:5432 ([2001:db8::2]:5432): refused
	db.test:5432 (192.0.2.3:5432): FATAL: not now (SQLSTATE 53300)`)
}

func TestDialerWithoutResolverGetsTheName(t *testing.T) {
	config := parsedConfig(t, "host=db.test")
	dialled := fakeNetwork(config, "")
	config.Resolver = nil
	_, err := conn.ConnectConfig(t.Context(), config)
	require.Error(t, err)
	assert.Equal(t, []string{"db.test:5432"}, *dialled)
}

func TestLoadBalanceShufflesHostsAndAddresses(t *testing.T) {
	for mode, want := range map[string]int{"disable": 1, "random": 6} {
		config := parsedConfig(t, "host=db.test,db.test port=1,2 load_balance_hosts="+mode)
		dialled := fakeNetwork(config, "")
		firsts := map[string]bool{}
		// The chance of missing one of six in 200 draws is below 1e-15.
		for range 200 {
			*dialled = nil
			_, err := conn.ConnectConfig(t.Context(), config)
			require.Error(t, err)
			require.Len(t, *dialled, 6)
			firsts[(*dialled)[0]] = true
		}
		assert.Len(t, firsts, want, mode)
	}
}

func TestTargetSessionAttrs(t *testing.T) {
	primary := pgtest.Start(t, cluster.Options{})
	standby := pgtest.Standby(t, primary)
	p, s := primary.Port, standby.Port
	const readOnly = " default_transaction_read_only=on"
	for _, tc := range []struct {
		attrs   string
		ports   []int
		want    int
		refusal string
	}{
		{attrs: "any", ports: []int{s, p}, want: s},
		{attrs: "read-write", ports: []int{s, p}, want: p},
		{attrs: "read-write", ports: []int{s}, refusal: "the session is read-only"},
		{attrs: "read-write" + readOnly, ports: []int{p}, refusal: "the session is read-only"},
		{attrs: "read-only", ports: []int{p, s}, want: s},
		{attrs: "read-only" + readOnly, ports: []int{p, s}, want: p},
		{attrs: "read-only", ports: []int{p}, refusal: "the session is not read-only"},
		{attrs: "primary" + readOnly, ports: []int{s, p}, want: p},
		{attrs: "primary", ports: []int{s}, refusal: "the server is a standby"},
		{attrs: "standby" + readOnly, ports: []int{p, s}, want: s},
		{attrs: "standby", ports: []int{p}, refusal: "the server is not a standby"},
		{attrs: "prefer-standby", ports: []int{p, s}, want: s},
		{attrs: "prefer-standby", ports: []int{p}, want: p},
	} {
		c, err := conn.Connect(t.Context(), primary.DSN()+loopbackPorts(tc.ports...)+" target_session_attrs="+tc.attrs)
		if tc.refusal != "" {
			assert.ErrorContains(t, err, tc.refusal, tc.attrs)
		} else if assert.NoError(t, err, tc.attrs) {
			assert.Equal(t, tc.want, c.Port(), tc.attrs)
			assert.Equal(t, fmt.Sprint(tc.want), askText(t, c, "show port"), tc.attrs)
			assert.NoError(t, c.Close())
		}
	}
}
