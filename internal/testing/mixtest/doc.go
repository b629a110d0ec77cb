// Package mixtest has only a test. It mixes every kind of operation on one
// connection, with errors and cancels, and compares the database with a model
// after each.
//
// The seed is fixed. To search further:
//
//	go test ./internal/testing/mixtest -rapid.seed=0 -rapid.checks=2000
package mixtest
