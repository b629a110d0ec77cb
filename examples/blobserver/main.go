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
	"io/fs"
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
	for pattern, handle := range map[string]func(http.ResponseWriter, *http.Request, *pool.Pool) error{
		"POST /blobs":         upload,
		"GET /blobs/{oid}":    download,
		"DELETE /blobs/{oid}": remove,
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if err := handle(w, r, db); err != nil {
				log.Printf("%s: %v", r.Pattern, err)
				http.Error(w, "database error", http.StatusInternalServerError)
			}
		})
	}
	return mux
}

// refuse answers if err is about the object, and otherwise returns it. It is only for the
// errors of package largeobject: one from the pool may be about a missing socket or key.
func refuse(w http.ResponseWriter, r *http.Request, err error) error {
	switch {
	case errors.Is(err, errNoOID), errors.Is(err, fs.ErrNotExist):
		http.NotFound(w, r)
	case errors.Is(err, fs.ErrPermission):
		http.Error(w, "forbidden", http.StatusForbidden)
	default:
		return err
	}
	return nil
}

func upload(w http.ResponseWriter, r *http.Request, db *pool.Pool) error {
	var oid uint32
	err := db.WithConn(r.Context(), func(c *conn.Conn) (err error) {
		oid, err = largeobject.Import(r.Context(), c, r.Body)
		return err
	})
	if err != nil {
		return err
	}
	path := fmt.Sprint("/blobs/", oid)
	w.Header().Set("Location", path)
	w.WriteHeader(http.StatusCreated)
	fmt.Fprintln(w, path)
	return nil
}

func download(w http.ResponseWriter, r *http.Request, db *pool.Pool) error {
	oid, err := pathOID(r)
	if err != nil {
		return refuse(w, r, err)
	}
	// A Reader holds a connection only while it fetches, so a paused download holds none.
	blob, err := largeobject.OpenReader(r.Context(), db, oid)
	if err != nil {
		return refuse(w, r, err)
	}
	defer blob.Close()
	// A guessed type would let an uploaded page run scripts on this site.
	w.Header().Set("Content-Type", "application/octet-stream")
	http.ServeContent(w, r, "", time.Time{}, blob)
	return nil
}

func remove(w http.ResponseWriter, r *http.Request, db *pool.Pool) error {
	oid, err := pathOID(r)
	if err != nil {
		return refuse(w, r, err)
	}
	return db.WithConn(r.Context(), func(c *conn.Conn) error {
		if err := largeobject.Unlink(r.Context(), c, oid); err != nil {
			return refuse(w, r, err)
		}
		w.WriteHeader(http.StatusNoContent)
		return nil
	})
}

var errNoOID = errors.New("the path holds no OID")

func pathOID(r *http.Request) (uint32, error) {
	oid, err := strconv.ParseUint(r.PathValue("oid"), 10, 32)
	if err != nil {
		return 0, errNoOID
	}
	return uint32(oid), nil
}
