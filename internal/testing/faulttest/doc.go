// Package faulttest holds only tests: the promises of docs/cancellation.md,
// tried against slow, broken and hostile networks and servers.
package faulttest
