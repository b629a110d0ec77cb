//go:build !race

// Package race tells tests whether the race detector is on, as it changes what allocates.
package race

// Enabled reports whether the race detector is on.
const Enabled = false
