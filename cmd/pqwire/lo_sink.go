package main

import (
	"archive/tar"
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"sync/atomic"
	"time"

	"github.com/pqwire/pqwire/internal/interruptible"
	"github.com/pqwire/pqwire/largeobject"
	"github.com/pqwire/pqwire/types"
)

// A tally counts the files that are written.
type tally struct{ objects, bytes atomic.Int64 }

func (t *tally) add(size int64) {
	t.objects.Add(1)
	t.bytes.Add(size)
}

// Up to this many files of up to this size wait to be written.
const maxQueuedFiles, maxQueuedSize = 1000, 16 << 10

// A dirSink makes new files in a directory, and cannot leave it, even by a link.
// Making a small file takes as long as fetching it, so a goroutine does that meanwhile.
type dirSink struct {
	root    *os.Root
	written *tally
	skip    func(error)

	queue  chan newFile
	failed chan error // gets the goroutine's error, and is closed at its end
}

type newFile struct {
	name string
	oid  types.OID
	size int64
	data io.WriterTo
}

func newDirSink(dir string, written *tally, skip func(error)) (*dirSink, error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	s := &dirSink{root: root, written: written, skip: skip, queue: make(chan newFile, maxQueuedFiles), failed: make(chan error, 1)}
	go func() {
		defer close(s.failed)
		for file := range s.queue {
			if err := s.write(file); err != nil {
				s.failed <- err
				return
			}
		}
	}()
	return s, nil
}

func (s *dirSink) put(name string, content *largeobject.Content) error {
	if content.Size > maxQueuedSize {
		return s.write(newFile{name, content.OID, content.Size, content})
	}
	data := make([]byte, content.Size)
	if _, err := io.ReadFull(content, data); err != nil {
		return err
	}
	select {
	case s.queue <- newFile{name, content.OID, content.Size, bytes.NewReader(data)}:
		return nil
	case err := <-s.failed:
		return err
	}
}

// write leaves no part of a file. A name that cannot be used costs only its own file.
func (s *dirSink) write(f newFile) error {
	file, err := s.create(f.name)
	if errors.Is(err, fs.ErrExist) {
		err = s.errTaken(f)
	}
	if err != nil {
		s.skip(fmt.Errorf("object %d: cannot make the file %q: %w", f.oid, f.name, err))
		return nil
	}
	size, err := f.data.WriteTo(file)
	if err = errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, s.root.Remove(f.name))
	}
	s.written.add(size)
	return nil
}

// errTaken tells a file that a killed run left unfinished from those that it finished.
func (s *dirSink) errTaken(f newFile) error {
	if old, err := s.root.Lstat(f.name); err == nil && old.Mode().IsRegular() && old.Size() != f.size {
		return fmt.Errorf("it exists with another size, %d bytes in place of %d: remove it if it is unfinished", old.Size(), f.size)
	}
	return errors.New("it exists, and is left as it is")
}

func (s *dirSink) create(name string) (*os.File, error) {
	const flags = os.O_WRONLY | os.O_CREATE | os.O_EXCL
	file, err := s.root.OpenFile(name, flags, 0o666)
	if !errors.Is(err, fs.ErrNotExist) {
		return file, err
	}
	if err := s.root.MkdirAll(path.Dir(name), 0o777); err != nil {
		return nil, err
	}
	return s.root.OpenFile(name, flags, 0o666)
}

func (s *dirSink) close(bool) error {
	close(s.queue)
	return errors.Join(<-s.failed, s.root.Close())
}

// A tarSink writes a tar stream.
type tarSink struct {
	buffer  *bufio.Writer
	archive *tar.Writer
	written *tally
	now     time.Time
}

func newTarSink(ctx context.Context, out io.Writer, written *tally) *tarSink {
	buffer := bufio.NewWriterSize(stoppableWriter{ctx, out}, 256<<10)
	return &tarSink{buffer, tar.NewWriter(buffer), written, time.Now().Truncate(time.Second)}
}

func (s *tarSink) put(name string, content *largeobject.Content) error {
	if err := s.archive.WriteHeader(&tar.Header{Typeflag: tar.TypeReg, Name: name, Size: content.Size, Mode: 0o644, ModTime: s.now}); err != nil {
		return err
	}
	size, err := content.WriteTo(s.archive)
	if err == nil {
		s.written.add(size)
	}
	return err
}

// close gives an incomplete stream no end marker, which would vouch for it.
func (s *tarSink) close(complete bool) error {
	if !complete {
		return nil
	}
	if err := s.archive.Close(); err != nil {
		return err
	}
	return s.buffer.Flush()
}

// A stoppableWriter lets a signal end a write to a pipe that nobody reads.
type stoppableWriter struct {
	ctx context.Context
	w   io.Writer
}

func (s stoppableWriter) Write(p []byte) (int, error) {
	var n int
	var err error
	if !interruptible.Start(func() { n, err = s.w.Write(p) }).Wait(s.ctx, time.Second, nil) {
		return 0, context.Cause(s.ctx)
	}
	return n, err
}
