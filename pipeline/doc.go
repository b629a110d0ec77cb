// Package pipeline sends many statements without waiting for each one's answer.
//
// A [Batch] runs a list of statements in one round trip, all or nothing.
//
// A [Pipeline] is libpq's pipeline mode: requests are queued, Sync cuts them
// into groups that succeed or fail as a whole, and results are read in order at
// any time. [Stream] is the same for two goroutines, where a slow reader holds
// the sender back. None of the three can deadlock against the server.
//
// Arguments and rows are converted exactly as by package conn.
package pipeline
