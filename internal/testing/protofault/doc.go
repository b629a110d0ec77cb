// Package protofault stands between a client and a real PostgreSQL server, and
// breaks the protocol in one named way. It exists to show that the conformance
// checks can fail.
//
// It ends TLS itself. Given the server's own certificate, it passes channel
// binding through.
package protofault
