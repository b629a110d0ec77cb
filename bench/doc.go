// Command bench measures pqwire beside pgx, lib/pq, libpq and a bare socket, on
// a throwaway server, and prints Markdown tables. docs/performance.md describes
// the method.
//
//	../scripts/with-libpq go run . -run lookup -net loopback
//
// A workload is one file that passes a [Workload] to register from an init
// function. lookup.go is a small one.
//
// lib/pq registers the driver name "postgres", as package pq does, so this
// program must never import pq.
package main
