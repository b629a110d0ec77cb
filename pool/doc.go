// Package pool keeps native connections for many goroutines.
//
// A [Pool] is a [conn.Querier], so code can take a pool, a connection or a
// transaction alike. With [Config.Share] it also pipelines concurrent statements
// over the same connections.
package pool
