// Package soaktest runs mixed work through database/sql and the pools under
// deadlines, cuts, stalls, kills and schema changes, and then audits what was
// stored against what each call reported. It uses only the public API.
//
// The ordinary tests run it for a few seconds, and `make soak` for longer. A seed
// fixes each goroutine's choices, but not how the goroutines interleave.
package soaktest
