// Package pool keeps native connections for many goroutines.
//
// A [Pool] is a [conn.Querier], so code can take a pool, a connection or a
// transaction alike. [Pool.Acquire] lends a connection for batches, COPY and large
// objects. With [Config.Share] the pool also pipelines concurrent statements over
// the same connections.
package pool
