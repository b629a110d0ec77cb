// Package spool is a first-in, first-out byte queue that overflows from memory
// into a private temporary file.
package spool

import (
	"errors"
	"fmt"
	"io"
	"os"
)

// ErrFull reports a write that would take a Queue past its limit.
var ErrFull = errors.New("too much unread data to set aside")

// A Queue holds its oldest bytes in a file and its newest in memory. It is not
// safe for concurrent use.
type Queue struct {
	memory, limit int64

	tail     []byte
	tailRead int

	file              *os.File
	fileName          string // set where an open file cannot be unlinked
	fileRead, fileEnd int64
}

// New returns a Queue that keeps up to memory bytes in memory and holds up to
// limit bytes in all.
func New(memory, limit int64) *Queue {
	return &Queue{memory: memory, limit: limit}
}

// Len is the number of unread bytes.
func (q *Queue) Len() int64 {
	return q.fileEnd - q.fileRead + int64(len(q.tail)-q.tailRead)
}

// Reserve returns an error that wraps ErrFull unless n more bytes fit.
func (q *Queue) Reserve(n int) error {
	if q.fileEnd+int64(len(q.tail)-q.tailRead)+int64(n) > q.limit {
		return fmt.Errorf("%w: spool_limit is %d bytes", ErrFull, q.limit)
	}
	return nil
}

// Write appends p. After an error the content is as before.
func (q *Queue) Write(p []byte) (int, error) {
	if err := q.Reserve(len(p)); err != nil {
		return 0, err
	}
	if int64(len(q.tail))+int64(len(p)) > q.memory {
		if err := q.spill(q.tail[q.tailRead:]); err != nil {
			return 0, err
		}
		q.tail, q.tailRead = q.tail[:0], 0
		if int64(len(p)) > q.memory {
			if err := q.spill(p); err != nil {
				return 0, err
			}
			return len(p), nil
		}
	}
	q.tail = append(q.tail, p...)
	return len(p), nil
}

func (q *Queue) spill(p []byte) error {
	if len(p) == 0 {
		return nil
	}
	if q.file == nil {
		file, err := os.CreateTemp("", "pqwire-spool-")
		if err != nil {
			return fmt.Errorf("cannot set unread data aside: %w", err)
		}
		q.file = file
		// Without a name, the file cannot be opened by others or outlive a crash.
		if os.Remove(file.Name()) != nil {
			q.fileName = file.Name()
		}
	}
	if _, err := q.file.WriteAt(p, q.fileEnd); err != nil {
		return fmt.Errorf("cannot set unread data aside: %w", err)
	}
	q.fileEnd += int64(len(p))
	return nil
}

// Read takes the oldest bytes. It returns io.EOF while the queue is empty.
func (q *Queue) Read(p []byte) (int, error) {
	if left := q.fileEnd - q.fileRead; left > 0 {
		n, err := q.file.ReadAt(p[:min(int64(len(p)), left)], q.fileRead)
		if q.fileRead += int64(n); q.fileRead == q.fileEnd {
			q.fileRead, q.fileEnd = 0, 0
		}
		if err != nil {
			return n, fmt.Errorf("cannot read back data that was set aside: %w", err)
		}
		return n, nil
	}
	if q.tailRead == len(q.tail) {
		return 0, io.EOF
	}
	n := copy(p, q.tail[q.tailRead:])
	if q.tailRead += n; q.tailRead == len(q.tail) {
		q.tail, q.tailRead = q.tail[:0], 0
	}
	return n, nil
}

// Reset empties the queue and gives back its memory and its file.
func (q *Queue) Reset() {
	if q.file != nil {
		_ = q.file.Close() // the content is being thrown away
		if q.fileName != "" {
			_ = os.Remove(q.fileName)
		}
	}
	*q = Queue{memory: q.memory, limit: q.limit}
}
