// Package query runs statements on a session: it chooses how to send them,
// remembers what the server said about them, and reads their results.
//
// Package conn is its public face. conn.Conn and conn.Rows are defined as the
// types of this package, so a sibling package reaches the insides with a
// pointer conversion, and users cannot.
package query
