// Package sqlstate names PostgreSQL's error codes.
//
// The names are the manual's condition names. Where several codes share one, all
// but the commonest have the name of their class in front. The constants are
// untyped, so they compare with the Code of a conn.Error and of a pq.Error alike.
package sqlstate
