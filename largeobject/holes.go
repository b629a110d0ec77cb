package largeobject

import (
	"bytes"
	"io"
)

const (
	// minHole is the shortest run of zeros that is left unwritten.
	minHole = 64 << 10

	// longHole is how many zeros are read before the source is asked where they end.
	longHole = 2 * windowSize
)

var zeros [minHole]byte

func allZero(p []byte) bool { return bytes.Equal(p, zeros[:len(p)]) }

// hasHole reports whether a holeWriter would seek over some of data.
func hasHole(data []byte) bool {
	for run := 0; len(data) >= pageSize; data = data[pageSize:] {
		if !allZero(data[:pageSize]) {
			run = 0
		} else if run += pageSize; run >= minHole {
			return true
		}
	}
	return false
}

// A holeWriter seeks over long runs of zero pages. Its destination starts out empty.
type holeWriter struct {
	w      io.Writer
	seeker io.Seeker

	offset int64 // of the next byte
	held   int64 // how many zeros before the offset are not yet written or skipped
	askAt  int64 // the value of held at which skipWith asks again
}

func (h *holeWriter) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		n, zero := h.nextRun(rest)
		if zero {
			h.held += int64(n)
		} else if err := h.put(rest[:n]); err != nil {
			return len(p) - len(rest), err
		}
		h.offset += int64(n)
		rest = rest[n:]
	}
	return len(p), nil
}

// nextRun measures the pages at the start of p that are all zeros, or all not.
func (h *holeWriter) nextRun(p []byte) (n int, zero bool) {
	n = min(len(p), pageSize-int(h.offset%pageSize))
	zero = allZero(p[:n])
	for n < len(p) {
		end := min(len(p), n+pageSize)
		if allZero(p[n:end]) != zero {
			break
		}
		n = end
	}
	return n, zero
}

// put writes data behind the zeros that are held.
func (h *holeWriter) put(data []byte) (err error) {
	switch {
	case h.held >= minHole:
		_, err = h.seeker.Seek(h.held, io.SeekCurrent)
	case h.held > 0:
		_, err = h.w.Write(zeros[:h.held])
	}
	if h.held, h.askAt = 0, 0; err == nil {
		_, err = h.w.Write(data)
	}
	return err
}

// finish writes a last zero if need be, as only a write sets the length.
func (h *holeWriter) finish() error {
	if h.held == 0 {
		return nil
	}
	h.held--
	return h.put(zeros[:1])
}

// skipWith calls skip in a long run of zeros, and takes what it skips as zeros. The
// run may be stored, and no hole, so it asks ever more rarely.
func (h *holeWriter) skipWith(skip func() (int64, error)) (int64, error) {
	if h.held < max(h.askAt, longHole) {
		return 0, nil
	}
	n, err := skip()
	h.askAt = 2*h.held + n
	h.offset += n
	h.held += n
	return n, err
}
