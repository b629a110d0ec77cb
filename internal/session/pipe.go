package session

// FlushAnnounced is FlushDuplex, and calls announce once the write is certain to
// be tried. Told any earlier, the receiver could wait for replies to messages
// that an interruption held back; any later, and nobody reads while the write blocks.
func (x *Exchange) FlushAnnounced(announce func()) error {
	if err := x.mayFlush(); err != nil {
		return err
	}
	announce()
	if err := x.write(false); err != nil {
		return x.lost(err)
	}
	return nil
}
