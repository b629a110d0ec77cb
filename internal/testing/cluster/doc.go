// Package cluster runs throwaway PostgreSQL servers, poolers and H2 for tests,
// benchmarks and the demo.
//
// They listen only on loopback and on a private Unix socket. Each lives in a
// [Sandbox], so no process or file outlives the program, however it ends.
// Only the output of initdb is kept, in the user's cache folder under
// pqwire-initdb-UID, which may be removed at any time.
// Tests normally go through package pgtest.
package cluster
