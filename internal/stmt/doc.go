// Package stmt decides how a statement is sent. It remembers what the server said
// about each SQL text, chooses between the unnamed statement and a named one, and
// encodes the arguments.
//
// It does no I/O. When [Cache.Plan] lacks a parameter's type it says so, and
// package query asks the server and calls it again.
package stmt
