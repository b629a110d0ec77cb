// Service keeps the accounts of several tenants. It shows a repository layer under
// row-level security, a bulk upsert, a transfer that is retried, and a listener.
//
// It takes the tenant in the path on trust, so it listens on loopback only unless told
// otherwise. Connect as a role that may create tables and is no superuser.
//
//	go run ./examples/service -dsn "$DATABASE_URL"
//	curl -X PUT localhost:8080/acme/accounts -d '[{"id": 1, "owner": "Ada", "cents": 500}, {"id": 2, "owner": "Bo"}]'
//	curl localhost:8080/acme/transfers -d '{"from": 1, "to": 2, "cents": 150}'
//	curl localhost:8080/acme/accounts
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"net/http"
	"time"
)

func main() {
	dsn := flag.String("dsn", "", "connection string; the PG* variables fill in the rest")
	addr := flag.String("listen", "localhost:8080", "address to listen on")
	flag.Parse()

	ctx := context.Background()
	service, err := Open(ctx, *dsn)
	if err != nil {
		log.Fatal(err)
	}
	go func() {
		for tenant := range service.Changes(ctx) {
			if tenant == anyTenant {
				log.Print("the listener has reconnected, and may have missed changes")
			} else {
				log.Printf("the accounts of %q have changed", tenant)
			}
		}
	}()
	server := &http.Server{Addr: *addr, Handler: newHandler(service), ReadHeaderTimeout: 10 * time.Second}
	log.Fatal(server.ListenAndServe())
}

func newHandler(s *Service) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{tenant}/accounts", func(w http.ResponseWriter, r *http.Request) {
		var accounts []Account
		err := s.As(r.Context(), r.PathValue("tenant"), func(repo Repository) (err error) {
			accounts, err = repo.Accounts(r.Context())
			return err
		})
		if err != nil {
			fail(w, err)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(accounts) // fails only if the client has gone
	})
	mux.Handle("PUT /{tenant}/accounts", command(s, Repository.Upsert))
	mux.Handle("POST /{tenant}/transfers", command(s, Repository.Transfer))
	return http.TimeoutHandler(http.MaxBytesHandler(mux, 16<<20), 10*time.Second, "")
}

// command passes a request's body to a method of the tenant's Repository.
func command[T any](s *Service, method func(Repository, context.Context, T) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var body T
		if err := json.NewDecoder(r.Body).Decode(&body); err != nil {
			fail(w, fmt.Errorf("%w: %v", errInvalid, err))
		} else if err := s.As(r.Context(), r.PathValue("tenant"), func(repo Repository) error { return method(repo, r.Context(), body) }); err != nil {
			fail(w, err)
		} else {
			w.WriteHeader(http.StatusNoContent)
		}
	}
}

func fail(w http.ResponseWriter, err error) {
	switch {
	case errors.Is(err, errInvalid):
		http.Error(w, err.Error(), http.StatusBadRequest)
	case errors.Is(err, errNoAccount):
		http.Error(w, err.Error(), http.StatusNotFound)
	case errors.Is(err, errUncovered):
		http.Error(w, err.Error(), http.StatusConflict)
	default:
		log.Printf("%q", err)
		http.Error(w, "internal error", http.StatusInternalServerError)
	}
}
