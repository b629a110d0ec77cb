// Package transport opens the byte stream to a PostgreSQL server the way libpq
// does: name resolution, the socket and its options, and TLS with the fallbacks
// of each sslmode. It stops where the startup packet begins.
package transport
