// Package largeobject reads and writes PostgreSQL large objects as Go streams.
//
// [Import], [Export], [Create], [CreateMany] and [Unlink] work in or out of a
// transaction. [Open] needs one, and returns an [Object] that works like a file.
// Sequential reads are fetched ahead and writes do not wait for the server, yet the
// connection stays free for other statements, which see all that was written.
//
// With fastpath=off in the connection string, the same calls go as one-shot SQL.
package largeobject
