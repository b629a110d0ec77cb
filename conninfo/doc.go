// Package conninfo reads connection settings as libpq 18 does: keyword/value
// strings, URIs, the service file, PG* environment variables and the password
// file. It never opens a connection.
//
// [Parse] returns what a string itself sets. [Resolve] adds every other source
// and checks the result. A client that tries several hosts takes the steps one
// at a time: [Parse], [Options.Complete], [Options.Hosts], and then
// [Options.Password] for each host.
//
// The package differs from libpq in two ways. A key that libpq does not know is
// kept as a run-time parameter for the server, unless it looks like a misspelt
// keyword. Service and password files may be saved with a byte order mark, as
// UTF-16 or with any line ending, and service files may use "key = value" and
// ";" comments.
package conninfo
