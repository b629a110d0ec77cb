// Package pgxapps runs libraries that were written for pgx, on pgx and on pgxcompat,
// and compares what they see.
package pgxapps
