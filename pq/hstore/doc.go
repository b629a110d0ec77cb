// Package hstore reads and writes the hstore extension's type, with the API of
// github.com/lib/pq/hstore.
package hstore
