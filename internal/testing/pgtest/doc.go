// Package pgtest gives tests real PostgreSQL servers.
//
// A package that uses it declares
//
//	func TestMain(m *testing.M) { pgtest.Main(m) }
//
// and its tests share one server. A missing server fails the tests.
package pgtest
