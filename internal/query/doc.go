// Package query runs statements on a session. Every way of running one goes
// through a [Queue]: append requests, flush, and take their results in order.
//
// Package conn is its public face. conn.Conn and conn.Tx are defined as the
// types of this package, so a sibling package reaches the insides with a
// pointer conversion, and users cannot.
package query
