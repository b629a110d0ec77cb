package main

import (
	"context"
	"iter"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/internal/testing/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func TestServiceOnARealServer(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	_, err := Open(ctx, pgtest.DSN(t))
	require.ErrorContains(t, err, "every tenant's rows")

	pgtest.SQL(t, "CREATE ROLE bank LOGIN PASSWORD 'bank'; CREATE SCHEMA AUTHORIZATION bank")
	t.Cleanup(func() { pgtest.SQL(t, "DROP OWNED BY bank; DROP ROLE bank") })
	s, err := Open(ctx, pgtest.DSN(t)+" user=bank password=bank")
	require.NoError(t, err)
	defer s.Close()
	nextChange, stop := iter.Pull(s.Changes(ctx))
	defer stop()
	requireChange := func(want string) {
		t.Helper()
		tenant, ok := nextChange()
		require.True(t, ok)
		require.Equal(t, want, tenant)
	}
	do := func(method, path, body string, status int) string {
		t.Helper()
		response := httptest.NewRecorder()
		newHandler(s).ServeHTTP(response, httptest.NewRequestWithContext(ctx, method, path, strings.NewReader(body)))
		require.Equal(t, status, response.Code, response.Body)
		return response.Body.String()
	}

	// The second upsert replaces one account and adds another.
	do("PUT", "/acme/accounts", `[{"id": 1, "owner": "Nobody"}]`, http.StatusNoContent)
	requireChange("acme")
	const accounts = `[{"id": 1, "owner": "Ada", "address": {"street": "1 \"High\" St", "city": "Leeds"}, "cents": 500},
		{"id": 2, "owner": "Bo", "address": null, "cents": 0}]`
	do("PUT", "/acme/accounts", accounts, http.StatusNoContent)
	requireChange("acme")

	// Another tenant neither sees those accounts nor reaches them, and what fails leaves no trace.
	assert.JSONEq(t, "[]", do("GET", "/rival/accounts", "", http.StatusOK))
	do("PUT", "/rival/accounts", `[{"id": 9, "owner": "Cy", "cents": 10}]`, http.StatusNoContent)
	requireChange("rival")
	do("POST", "/rival/transfers", `{"from": 1, "to": 9, "cents": 1}`, http.StatusNotFound)
	do("POST", "/acme/transfers", `{"from": 1, "to": 9, "cents": 1}`, http.StatusNotFound)
	do("POST", "/acme/transfers", `{"from": 1, "to": 2, "cents": 501}`, http.StatusConflict)
	do("PUT", "/acme/accounts", `[{"id": 3}, {"id": 3}]`, http.StatusBadRequest)
	assert.JSONEq(t, accounts, do("GET", "/acme/accounts", "", http.StatusOK))

	// A transfer that another one overtakes starts over.
	tries := 0
	require.NoError(t, s.As(ctx, "acme", func(repo Repository) error {
		if tries++; tries == 1 {
			do("POST", "/acme/transfers", `{"from": 1, "to": 2, "cents": 100}`, http.StatusNoContent)
		}
		return repo.Transfer(ctx, Transfer{From: 1, To: 2, Cents: 50})
	}))
	assert.Equal(t, 2, tries)
	assert.Equal(t, "350\n150", pgtest.SQL(t, "SELECT cents FROM bank.accounts WHERE tenant = 'acme' ORDER BY id"))
	requireChange("acme")
	requireChange("acme")

	// The listener outlives its connection.
	pgtest.SQL(t, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'bank' AND query LIKE 'LISTEN%'")
	requireChange(anyTenant)
	do("POST", "/acme/transfers", `{"from": 2, "to": 1, "cents": 150}`, http.StatusNoContent)
	requireChange("acme")
}
