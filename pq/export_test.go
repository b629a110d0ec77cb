package pq

// DisableInfinityTs undoes EnableInfinityTs.
func DisableInfinityTs() { infinity.Store(nil) }
