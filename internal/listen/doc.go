// Package listen waits for notifications on a connection that it replaces when it
// is lost. Package notify and pq's Listener are its two public faces.
package listen
