// Package oid names the OIDs of PostgreSQL's built-in types, with the API of
// github.com/lib/pq/oid. An array's constant has a second underscore: T__int4.
package oid

// Oid is an object identifier.
type Oid uint32
