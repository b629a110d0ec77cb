package session

// Buffered reports whether a whole message has already been read from the
// socket. If not, the next Receive may have to wait. It belongs to the receiver.
func (x *Exchange) Buffered() bool {
	return x.replay != nil && x.replay.pending() || !x.released && x.s.reader.Ready()
}
