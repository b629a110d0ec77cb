// Package session is the core of a connection: the socket, the ledger of what
// the server owes, and the Exchange through which every operation borrows both.
//
// An operation calls Session.Begin, appends messages, flushes, receives, and
// closes. Exchange.Close is the only code that brings client and server back in
// step; where it cannot, it closes the socket. docs/architecture.md draws the
// states.
package session
