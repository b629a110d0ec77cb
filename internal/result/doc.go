// Package result reads what a statement returns: from the socket, from a COPY, or
// from a buffer in which it was set aside. Package query sends the statements.
//
// conn.Rows and conn.Row are defined as the types of this package.
package result
