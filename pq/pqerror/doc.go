// Package pqerror names PostgreSQL's error codes, with the API of
// github.com/lib/pq/pqerror.
package pqerror
