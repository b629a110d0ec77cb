// Package largeobject reads and writes PostgreSQL large objects as Go streams.
//
// [Import], [Export], [Create], [CreateMany] and [Unlink] work in or out of a
// transaction. So do [ImportAll], [ExportAll] and [List], which handle any number of
// objects in little memory. [Copy] moves them to another database, and [OpenReader]
// serves one from a pool.
//
// [Open] needs a transaction, and returns an [Object] that works like a file.
// Sequential reads are fetched ahead and writes do not wait for the server, yet the
// connection stays free for other statements, which see all that was written.
//
// The error for a missing object matches [io/fs.ErrNotExist], that for a forbidden one
// [io/fs.ErrPermission], and that for an OID which is taken [io/fs.ErrExist].
//
// With fastpath=off in the connection string, the same calls go as one-shot SQL.
package largeobject
