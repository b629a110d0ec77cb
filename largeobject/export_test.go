package largeobject

import "time"

// NeverTend leaves replies unread between calls, however long the caller is away.
// It must come before the first read.
func (o *Object) NeverTend() { o.pollTimer = time.AfterFunc(pollDelay, func() {}) }
