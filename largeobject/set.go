package largeobject

// A set is the small objects that one round trip carries. The first is short, so that
// the other side can start early, and each is three times as long as the last.
const firstSet, maxSet = 100, 1000

func nextSetSize(last int) int { return min(3*last, maxSet) }

// A setBudget bounds the memory that a set takes.
type setBudget struct {
	bytes   int // a set ends once it has this many
	largest int // an object that is larger is streamed
}

// budgetFor divides the memory among jobs that run at once.
func budgetFor(jobs int) setBudget {
	bytes := max(4<<20/jobs, chunkSize)
	return setBudget{bytes: bytes, largest: min(bytes/2, 1<<20)}
}

func (b setBudget) admits(object Info) bool {
	return object.Size >= 0 && object.Size <= int64(b.largest)
}
