// Package differential runs package pq and the "pqwire" driver beside lib/pq,
// and compares their APIs, values and errors.
package differential
