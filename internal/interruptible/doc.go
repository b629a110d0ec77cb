// Package interruptible lets a call keep its deadline although it uses the
// application's [io.Reader] or [io.Writer], which nothing can interrupt. The I/O
// runs on a goroutine of its own, which is left behind if it stays blocked.
package interruptible
