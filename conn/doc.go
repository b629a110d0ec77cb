// Package conn is one PostgreSQL session: it connects, runs statements and
// transactions, streams rows, and delivers notices and notifications.
//
// A [Conn] serves one goroutine at a time. When the context of a call ends, the
// statement is cancelled on the server and the session is kept; if that does
// not succeed within the grace period, the connection is closed. After any
// error a Conn is either usable or [Conn.IsClosed].
//
// Packages pgcopy, pipeline, fastpath and largeobject work on a Conn too.
package conn
