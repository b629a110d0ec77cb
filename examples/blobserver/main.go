// Blobserver serves large objects over HTTP, with range requests. It has no
// access control, so it listens on loopback only unless told otherwise.
//
//	go run ./examples/blobserver -dsn "$DATABASE_URL"
//	curl --data-binary @film.mp4 localhost:8080/blobs    # prints /blobs/16400
//	curl -r 1000-1999 localhost:8080/blobs/16400
//	curl -X DELETE localhost:8080/blobs/16400
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net/http"
	"strconv"
	"time"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/largeobject"
	"github.com/pqwire/pqwire/pool"
)

func main() {
	dsn := flag.String("dsn", "", "connection string; the PG* variables fill in the rest")
	addr := flag.String("listen", "localhost:8080", "address to listen on")
	flag.Parse()

	db, err := pool.New(context.Background(), *dsn, pool.Config{MaxConns: 8})
	if err != nil {
		log.Fatal(err)
	}
	server := &http.Server{Addr: *addr, Handler: newHandler(db), ReadHeaderTimeout: 10 * time.Second}
	log.Fatal(server.ListenAndServe())
}

func newHandler(db *pool.Pool) http.Handler {
	mux := http.NewServeMux()
	for pattern, handle := range map[string]func(http.ResponseWriter, *http.Request, *conn.Conn) error{
		"POST /blobs":         upload,
		"GET /blobs/{oid}":    download,
		"DELETE /blobs/{oid}": remove,
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			err := db.WithConn(r.Context(), func(c *conn.Conn) error { return handle(w, r, c) })
			var refusal *conn.Error
			switch {
			case err == nil:
			case errors.Is(err, errNoOID), errors.As(err, &refusal) && refusal.Code == "42704": // undefined_object
				http.NotFound(w, r)
			default:
				log.Printf("%s: %v", r.Pattern, err)
				http.Error(w, "database error", http.StatusInternalServerError)
			}
		})
	}
	return mux
}

func upload(w http.ResponseWriter, r *http.Request, c *conn.Conn) error {
	oid, err := largeobject.Import(r.Context(), c, r.Body)
	if err != nil {
		return err
	}
	path := fmt.Sprint("/blobs/", oid)
	w.Header().Set("Location", path)
	w.WriteHeader(http.StatusCreated)
	fmt.Fprintln(w, path)
	return nil
}

func download(w http.ResponseWriter, r *http.Request, c *conn.Conn) error {
	oid, err := pathOID(r)
	if err != nil {
		return err
	}
	tx, err := c.Begin(r.Context())
	if err != nil {
		return err
	}
	defer tx.Rollback(r.Context())
	blob, err := largeobject.Open(r.Context(), c, oid, largeobject.Snapshot)
	if err != nil {
		return err
	}
	// ServeContent may leave a goroutine reading. Close stops it before the rollback.
	defer blob.Close()
	// A guessed type would let an uploaded page run scripts on this site.
	w.Header().Set("Content-Type", "application/octet-stream")
	http.ServeContent(w, r, "", time.Time{}, blob)
	return nil
}

func remove(w http.ResponseWriter, r *http.Request, c *conn.Conn) error {
	oid, err := pathOID(r)
	if err != nil {
		return err
	}
	if err := largeobject.Unlink(r.Context(), c, oid); err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

var errNoOID = errors.New("the path holds no OID")

func pathOID(r *http.Request) (uint32, error) {
	oid, err := strconv.ParseUint(r.PathValue("oid"), 10, 32)
	if err != nil {
		return 0, errNoOID
	}
	return uint32(oid), nil
}
