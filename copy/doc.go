// Package pgcopy moves data in bulk with COPY.
//
//   - [From] and [To] stream bytes as they are, in text, CSV or binary. A
//     [Statement] builds their SQL.
//   - [Writer] and [Reader] take and give rows of Go values.
//   - [Both] opens the two-way stream of a replication connection.
//
// Whatever goes wrong, the connection is afterwards usable or closed, and never
// left in COPY mode.
package pgcopy
