// Package copyin writes rows of Go values to a table with COPY FROM STDIN. It is
// shared by package pgcopy and the database/sql driver.
//
// A load is sent in segments, each one COPY statement. A segment ends when
// another call needs the connection, or when a value has no binary form.
package copyin
