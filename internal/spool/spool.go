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

// maxBlockSize is the largest unit in which the file's space is reused.
const maxBlockSize = 256 << 10

// A Queue holds its oldest bytes in a file and its newest in memory. The file is
// a set of blocks that are reused once read, so it exceeds the most that was ever
// unread by less than two blocks. A Queue is not safe for concurrent use.
type Queue struct {
	memory, limit int64

	tail     []byte
	tailRead int

	file              *os.File
	fileName          string // set where an open file cannot be unlinked
	blockSize         int64
	blocks            []int64 // the file offsets of the blocks in use, oldest first
	free              []int64 // the offsets of all other blocks
	fileRead, fileEnd int64   // positions in the blocks in use, as if they were contiguous
}

// New returns a Queue that keeps up to memory bytes in memory and holds up to
// limit unread bytes in all.
func New(memory, limit int64) *Queue {
	return &Queue{memory: memory, limit: limit, blockSize: min(limit/16+1, maxBlockSize)}
}

// Len is the number of unread bytes.
func (q *Queue) Len() int64 {
	return q.fileEnd - q.fileRead + int64(len(q.tail)-q.tailRead)
}

// Reserve returns an error that wraps ErrFull unless n more bytes fit.
func (q *Queue) Reserve(n int) error {
	if q.Len()+int64(n) > q.limit {
		return fmt.Errorf("%w: spool_limit is %d bytes", ErrFull, q.limit)
	}
	return nil
}

// Write appends p. After an error the content is as before.
func (q *Queue) Write(p []byte) (int, error) {
	if err := q.Reserve(len(p)); err != nil {
		return 0, err
	}
	// Reuse the memory that has been read, if that frees at least as much as it copies.
	if len(q.tail)+len(p) > cap(q.tail) || int64(len(q.tail)+len(p)) > q.memory {
		if unread := q.tail[q.tailRead:]; len(unread) <= q.tailRead {
			q.tail, q.tailRead = append(q.tail[:0], unread...), 0
		}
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
	end := q.fileEnd
	for len(p) > 0 {
		if end == int64(len(q.blocks))*q.blockSize {
			q.addBlock()
		}
		offset, room := q.locate(end)
		n, err := q.file.WriteAt(p[:min(int64(len(p)), room)], offset)
		if err != nil {
			return fmt.Errorf("cannot set unread data aside: %w", err)
		}
		p, end = p[n:], end+int64(n)
	}
	q.fileEnd = end
	return nil
}

// addBlock puts a free block to use, or else a new one at the end of the file.
func (q *Queue) addBlock() {
	offset := int64(len(q.blocks)) * q.blockSize
	if last := len(q.free) - 1; last >= 0 {
		offset, q.free = q.free[last], q.free[:last]
	}
	q.blocks = append(q.blocks, offset)
}

// locate returns the file offset of a position, and how much of its block follows.
func (q *Queue) locate(position int64) (offset, room int64) {
	within := position % q.blockSize
	return q.blocks[position/q.blockSize] + within, q.blockSize - within
}

// Read takes the oldest bytes. It returns io.EOF while the queue is empty.
func (q *Queue) Read(p []byte) (int, error) {
	if left := q.fileEnd - q.fileRead; left > 0 {
		offset, room := q.locate(q.fileRead)
		n, err := q.file.ReadAt(p[:min(int64(len(p)), left, room)], offset)
		if q.fileRead += int64(n); q.fileRead == q.blockSize {
			q.free, q.blocks = append(q.free, q.blocks[0]), q.blocks[1:]
			q.fileRead, q.fileEnd = 0, q.fileEnd-q.blockSize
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
	*q = Queue{memory: q.memory, limit: q.limit, blockSize: q.blockSize}
}
