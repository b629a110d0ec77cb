// Package protocol reads and writes the messages of PostgreSQL's wire protocol,
// versions 3.0 and 3.2, in both directions. It dials nothing and keeps no
// session state.
//
// Each message is a struct, named as in the PostgreSQL manual, that implements
// [Message]. A [Reader] cuts a byte stream into frames, and a [Tracer] prints
// frames as libpq's PQtrace does.
//
// Nothing here trusts the peer: every length is checked before use, and memory
// grows with the bytes that arrive, never with what a header claims.
package protocol
