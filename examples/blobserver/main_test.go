package main

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/pool"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func TestBlobIsStoredServedAndRemoved(t *testing.T) {
	db, err := pool.New(t.Context(), pgtest.DSN(t), pool.Config{MaxConns: 1})
	require.NoError(t, err)
	defer db.Close()
	do := func(method, path, ranges, body string, status int) *httptest.ResponseRecorder {
		t.Helper()
		request, response := httptest.NewRequestWithContext(t.Context(), method, path, strings.NewReader(body)), httptest.NewRecorder()
		request.Header.Set("Range", ranges)
		newHandler(db).ServeHTTP(response, request)
		require.Equal(t, status, response.Code)
		return response
	}
	blob := strings.Repeat("0123456789", 50_000)
	path := do(http.MethodPost, "/blobs", "", blob, http.StatusCreated).Header().Get("Location")

	require.Equal(t, blob, do(http.MethodGet, path, "", "", http.StatusOK).Body.String())
	require.Equal(t, "345", do(http.MethodGet, path, "bytes=400003-400005", "", http.StatusPartialContent).Body.String())
	require.Equal(t, "500000", do(http.MethodHead, path, "", "", http.StatusOK).Header().Get("Content-Length"))

	// The pool's one connection serves another request while a download is paused.
	paused := pausedClient{httptest.NewRecorder(), sync.OnceFunc(func() { do(http.MethodHead, path, "", "", http.StatusOK) })}
	newHandler(db).ServeHTTP(paused, httptest.NewRequestWithContext(t.Context(), http.MethodGet, path, nil))
	require.Equal(t, blob, paused.Body.String())

	do(http.MethodDelete, path, "", "", http.StatusNoContent)
	do(http.MethodGet, path, "", "", http.StatusNotFound)
	do(http.MethodDelete, path, "", "", http.StatusNotFound)
	do(http.MethodGet, "/blobs/film", "", "", http.StatusNotFound)
}

func TestServerThatIsDownIsNotAMissingBlob(t *testing.T) {
	dir, down := t.TempDir(), false
	db, err := pool.New(t.Context(), pgtest.DSN(t), pool.Config{BeforeAcquire: func(ctx context.Context, _ *conn.Conn) (err error) {
		if down {
			_, err = conn.Connect(ctx, "host="+dir) // finds no socket
		}
		return err
	}})
	require.NoError(t, err)
	defer db.Close()
	down = true
	for method, path := range map[string]string{http.MethodPost: "/blobs", http.MethodGet: "/blobs/1", http.MethodDelete: "/blobs/1"} {
		response := httptest.NewRecorder()
		newHandler(db).ServeHTTP(response, httptest.NewRequestWithContext(t.Context(), method, path, nil))
		require.Equal(t, http.StatusInternalServerError, response.Code, method)
	}
}

type pausedClient struct {
	*httptest.ResponseRecorder
	meanwhile func()
}

func (c pausedClient) Write(p []byte) (int, error) {
	c.meanwhile()
	return c.ResponseRecorder.Write(p)
}
