package largeobject

import "time"

// NeverPoll leaves replies unread between calls, however long the caller is away.
// It must come before the first read.
func (o *Object) NeverPoll() { o.pollTimer = time.AfterFunc(pollDelay, func() {}) }
