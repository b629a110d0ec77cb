package largeobject_test

import (
	"bytes"
	"flag"
	"io"
	"slices"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/largeobject"
)

// A memoryFile is what an object should hold.
type memoryFile struct {
	oid  uint32
	data []byte
}

func (f *memoryFile) resize(size int) {
	f.data = append(f.data, make([]byte, max(size-len(f.data), 0))...)[:size]
}

func (f *memoryFile) writeAt(p []byte, offset int) {
	if len(p) > 0 {
		f.resize(max(len(f.data), offset+len(p)))
		copy(f.data[offset:], p)
	}
}

func (f *memoryFile) slice(offset, size int) []byte {
	return f.data[min(offset, len(f.data)):min(offset+size, len(f.data))]
}

// A handle is an open object and what it should see.
type handle struct {
	*largeobject.Object
	mode     largeobject.Mode
	file     *memoryFile // a copy, for a Snapshot
	position int
}

// A model is two objects with several handles, on one connection.
type model struct {
	c       *conn.Conn
	files   []*memoryFile
	handles []*handle // those that can write come first
	current *handle
}

var (
	modelNoise = noise(1, 700*kib)
	// Most lengths are small, and the rest gather at the edges of pages and chunks.
	modelLength = rapid.OneOf(
		rapid.IntRange(0, 64),
		rapid.IntRange(0, 20*kib),
		rapid.Custom(func(t *rapid.T) int {
			edge := rapid.SampledFrom([]int{2 * kib, 4 * kib, 16 * kib, 256 * kib, 512 * kib}).Draw(t, "edge")
			return edge + rapid.IntRange(-1, 1).Draw(t, "beside")
		}))
)

// handle tends to stay with one handle, so that its windows fill.
func (m *model) handle(t *rapid.T, writable bool) *handle {
	if m.current == nil || writable && m.current.mode != largeobject.ReadWrite || rapid.IntRange(0, 3).Draw(t, "switch") == 3 {
		last := len(m.handles) - 1
		for writable && m.handles[last].mode != largeobject.ReadWrite {
			last--
		}
		m.current = m.handles[rapid.IntRange(0, last).Draw(t, "handle")]
	}
	return m.current
}

func drawOffset(t *rapid.T, h *handle) int {
	base := rapid.SampledFrom([]int{0, h.position, len(h.file.data)}).Draw(t, "base")
	return max(0, base+modelLength.Draw(t, "distance")*rapid.SampledFrom([]int{-1, 1}).Draw(t, "sign"))
}

func drawData(t *rapid.T) []byte {
	return modelNoise[rapid.IntRange(0, 999).Draw(t, "from"):][:modelLength.Draw(t, "length")]
}

func (m *model) Check(*rapid.T) {}

func (m *model) Read(t *rapid.T) {
	h := m.handle(t, false)
	p := make([]byte, modelLength.Draw(t, "length"))
	for range rapid.IntRange(1, 6).Draw(t, "times") {
		want := h.file.slice(h.position, len(p))
		n, err := h.Read(p)
		if len(want) == 0 && len(p) > 0 {
			require.Same(t, io.EOF, err)
		} else {
			require.NoError(t, err)
		}
		requireBytes(t, want, p[:n])
		h.position += n
	}
}

func (m *model) ReadAt(t *rapid.T) {
	h := m.handle(t, false)
	p, offset := make([]byte, modelLength.Draw(t, "length")), drawOffset(t, h)
	n, err := h.ReadAt(p, int64(offset))
	if n < len(p) {
		require.Same(t, io.EOF, err)
	} else {
		require.NoError(t, err)
	}
	requireBytes(t, h.file.slice(offset, len(p)), p[:n])
}

func (m *model) ReadToEnd(t *rapid.T) {
	h := m.handle(t, false)
	var got bytes.Buffer
	n, err := h.WriteTo(&got)
	require.NoError(t, err)
	require.EqualValues(t, got.Len(), n)
	requireBytes(t, h.file.slice(h.position, len(h.file.data)), got.Bytes())
	h.position += got.Len()
}

func (m *model) Write(t *rapid.T) {
	h := m.handle(t, true)
	for range rapid.IntRange(1, 3).Draw(t, "times") {
		data := drawData(t)
		if rapid.Bool().Draw(t, "by ReadFrom") {
			n, err := h.ReadFrom(iotest.DataErrReader(bytes.NewReader(data)))
			require.NoError(t, err)
			require.EqualValues(t, len(data), n)
		} else {
			write(t, h.Object, data)
		}
		h.file.writeAt(data, h.position)
		h.position += len(data)
	}
}

func (m *model) WriteAt(t *rapid.T) {
	h := m.handle(t, true)
	data, offset := drawData(t), drawOffset(t, h)
	n, err := h.WriteAt(data, int64(offset))
	require.NoError(t, err)
	require.Equal(t, len(data), n)
	h.file.writeAt(data, offset)
}

func (m *model) Move(t *rapid.T) {
	h := m.handle(t, false)
	target, whence := drawOffset(t, h), rapid.IntRange(io.SeekStart, io.SeekEnd).Draw(t, "whence")
	got, err := h.Seek(int64(target-[]int{0, h.position, len(h.file.data)}[whence]), whence)
	require.NoError(t, err)
	require.EqualValues(t, target, got)
	h.position = target
}

func (m *model) Truncate(t *rapid.T) {
	h := m.handle(t, true)
	size := drawOffset(t, h)
	require.NoError(t, h.Truncate(int64(size)))
	h.file.resize(size)
}

func (m *model) Size(t *rapid.T) {
	h := m.handle(t, false)
	size, err := h.Size()
	require.NoError(t, err)
	require.EqualValues(t, len(h.file.data), size)
}

func (m *model) GetInSQL(t *rapid.T) {
	h := m.handle(t, true)
	offset, size := drawOffset(t, h), modelLength.Draw(t, "length")
	requireBytes(t, h.file.slice(offset, size), ask[[]byte](t, m.c, "SELECT lo_get($1, $2, $3)", h.file.oid, offset, size))
}

func (m *model) PutInSQL(t *rapid.T) {
	h := m.handle(t, true)
	data, offset := drawData(t), drawOffset(t, h)
	exec(t, m.c, "SELECT lo_put($1, $2, $3)", h.file.oid, offset, data)
	h.file.writeAt(data, offset)
}

func (m *model) ReadAmidRows(t *rapid.T) {
	rows, err := m.c.Query(background, "SELECT generate_series(1, 2)")
	require.NoError(t, err)
	count := 0
	for ; rows.Next(); count++ {
		m.Read(t)
	}
	require.NoError(t, rows.Err())
	require.Equal(t, 2, count)
}

func (m *model) WriteAndRollBack(t *rapid.T) {
	before := [][]byte{slices.Clone(m.files[0].data), slices.Clone(m.files[1].data)}
	exec(t, m.c, "SAVEPOINT s")
	m.Write(t)
	m.Read(t)
	m.WriteAt(t)
	exec(t, m.c, "ROLLBACK TO s; RELEASE s")
	m.files[0].data, m.files[1].data = before[0], before[1]
}

func (m *model) Reopen(t *rapid.T) {
	h := m.handle(t, false)
	require.NoError(t, h.Close())
	if h.mode == largeobject.Snapshot {
		h.file.data = slices.Clone(m.files[0].data)
	}
	h.Object, h.position = open(t, m.c, h.file.oid, h.mode), 0
}

func TestObjectsMatchMemoryFiles(t *testing.T) {
	defaultFlag(t, "rapid.seed", "1")
	defaultFlag(t, "rapid.checks", "20") // rapid takes a fifth under -short
	defaultFlag(t, "rapid.shrinktime", "5s")
	bothWays(t, func(t *testing.T, dsn string) {
		rapid.Check(t, func(t *rapid.T) {
			c, err := conn.Connect(background, dsn)
			require.NoError(t, err)
			defer c.Close()
			tx := begin(t, c)
			m := &model{c: c}
			for range 2 {
				data := slices.Clone(drawData(t))
				m.files = append(m.files, &memoryFile{oid: store(t, c, data), data: data})
			}
			first := m.files[0]
			m.handles = []*handle{
				{mode: largeobject.ReadWrite, file: first},
				{mode: largeobject.ReadWrite, file: first},
				{mode: largeobject.ReadWrite, file: m.files[1]},
				{mode: largeobject.Read, file: first},
				{mode: largeobject.Snapshot, file: &memoryFile{oid: first.oid, data: slices.Clone(first.data)}},
			}
			for _, h := range m.handles {
				h.Object = open(t, c, h.file.oid, h.mode)
			}

			t.Repeat(rapid.StateMachineActions(m))

			require.NoError(t, tx.Commit(background))
			for _, file := range m.files {
				requireContent(t, c, file.oid, file.data)
				require.NoError(t, largeobject.Unlink(background, c, file.oid))
			}
		})
	})
}

// defaultFlag sets a flag unless the command line did.
func defaultFlag(t *testing.T, name, value string) {
	if f := flag.Lookup(name); f.Value.String() == f.DefValue {
		require.NoError(t, flag.Set(name, value))
	}
}
