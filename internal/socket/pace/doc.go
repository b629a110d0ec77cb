// Package pace decides how a socket waits for its server.
//
// Waking a thread that sleeps on a socket can cost more than the server's work,
// and the sender pays part of it. So a reply that is expected within
// microseconds is awaited without sleeping, or else asleep on the
// caller's own thread, and a long stream of small packets is read in large pieces.
// All three only come before an ordinary Read, and are bounded, so data, errors and
// deadlines are the socket's own. Only Linux has them.
package pace
