// Package interruptible lets a call keep its deadline although it uses something
// that takes no context, such as the application's [io.Reader] or dialer. That work
// runs on a goroutine of its own, which is left behind if it stays blocked.
package interruptible
