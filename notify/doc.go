// Package notify receives PostgreSQL's notifications on a connection of its own.
//
// A [Listener] replaces that connection when it is lost, listens again, and marks
// the place where notifications may have been missed with a [Gap].
package notify
