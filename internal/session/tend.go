package session

// Tend runs work as the holder of a parked exchange, from any goroutine. Unlike
// Resume, it makes a call that needs the session wait instead of fail, so work
// must not wait for the server. An error from work closes the exchange in its
// holder's place. If the exchange is running or released, Tend does nothing.
func (x *Exchange) Tend(work func() error) {
	if !x.seize() {
		return
	}
	var err error
	if !x.released {
		err = work()
	}
	x.unseize()
	if err != nil {
		x.reclaim(err)
	}
}
