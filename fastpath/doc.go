// Package fastpath calls server functions with the FunctionCall message, as
// libpq's PQfn does: no SQL is parsed or planned.
//
// [Get] and [Do] make one call, and [DoAll] keeps many in flight. A call runs in
// the connection's transaction if one is open, and otherwise commits by itself.
// With fastpath=off in the connection string, each call is sent as a one-shot
// SQL statement instead.
package fastpath
