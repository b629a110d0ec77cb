// Package fncall sends function calls on an exchange and reads their replies,
// for packages fastpath and largeobject.
//
// A call goes as a FunctionCall or, with fastpath=off, as one unnamed statement
// with a Sync of its own. Either way it ends with exactly one ReadyForQuery, and
// its failure makes the server skip nothing.
package fncall
