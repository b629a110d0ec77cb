// Package socket is the byte stream between a session and its server. It can tell
// without waiting whether data has arrived, wake a blocked read, and read beside
// a blocked write so that the two sides cannot deadlock.
package socket
