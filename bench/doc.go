// Command bench measures pqwire beside pgx, lib/pq, libpq and a bare socket, on
// a throwaway server, and prints Markdown tables. README.md has the flags
// and the targets.
//
//	../scripts/with-libpq go run . -run lookup -net loopback
//
// A workload is one file that passes a [Workload] to register from an init
// function. lookup.go is a small one.
//
// lib/pq registers the driver name "postgres", so package pq warns at the start
// that it cannot. That is harmless, since both are opened by their connectors.
package main
