package protocol

import (
	"bytes"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

type readFunc func([]byte) (int, error)

func (f readFunc) Read(p []byte) (int, error) { return f(p) }

// untouched yields n bytes without writing them, so big tests stay cheap.
func untouched(n int) io.Reader {
	return io.LimitReader(readFunc(func(p []byte) (int, error) { return len(p), nil }), int64(n))
}

func bigFrame(claimed, sent int) io.Reader {
	return io.MultiReader(bytes.NewReader(appendHeader(nil, TypeCopyData, claimed)), untouched(sent))
}

// looping repeats frames for ever.
func looping(frames []byte) io.Reader {
	at := 0
	return readFunc(func(p []byte) (int, error) {
		n := copy(p, frames[at:])
		at = (at + n) % len(frames)
		return n, nil
	})
}

func liveHeap() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestReaderKeepsEveryByteHoweverItIsDriven(t *testing.T) {
	noise := make([]byte, 5*maxBufferSize)
	for i := range noise {
		noise[i] = byte(i ^ i>>8 ^ i>>16)
	}
	sizes := rapid.OneOf(rapid.IntRange(0, 40), rapid.IntRange(0, 40), rapid.IntRange(0, 4*maxBufferSize),
		rapid.IntRange(minBufferSize-10, minBufferSize), rapid.IntRange(maxBufferSize-10, maxBufferSize))

	rapid.Check(t, func(t *rapid.T) {
		var (
			stream []byte
			want   [][]byte
		)
		for i, n := range rapid.SliceOfN(sizes, 1, 20).Draw(t, "sizes") {
			want = append(want, noise[i:i+n])
			stream = append(appendHeader(stream, byte(i), n), want[i]...)
		}
		chunks := append(rapid.SliceOfN(sizes, 0, 8).Draw(t, "chunks; 0 is a timeout"), 5000)
		reads, timeouts := 0, true
		r := NewReader(readFunc(func(p []byte) (int, error) {
			reads++
			n := copy(p[:min(len(p), chunks[reads%len(chunks)])], stream)
			if stream = stream[n:]; len(stream) == 0 {
				return n, io.EOF
			}
			if n%2 == 0 && timeouts {
				return n, os.ErrDeadlineExceeded
			}
			return n, nil
		}))

		borrowed, kept := map[int][]byte{}, map[int][]byte{}
		detach := func() {
			r.Detach()
			for i, body := range borrowed {
				kept[i] = body
			}
		}
		for i := 0; i < len(want); {
			ready, before := r.Ready(), reads
			if !ready {
				clear(borrowed)
			}
			switch rapid.IntRange(0, 4).Draw(t, "step") {
			case 0:
				detach()
			case 1:
				timeouts = false
				typ, size, err := r.Peek()
				require.NoError(t, err)
				require.Equal(t, byte(i), typ)
				kept[i] = make([]byte, size)
				cut := rapid.IntRange(0, size).Draw(t, "head")
				require.NoError(t, r.NextInto(kept[i][:cut], kept[i][cut:]))
				timeouts = true
				i++
			default:
				typ, body, err := r.Next()
				require.Equal(t, ready, reads == before, "Ready must foretell whether Next reads")
				if err != nil {
					require.ErrorIs(t, err, os.ErrDeadlineExceeded)
					continue
				}
				require.Equal(t, byte(i), typ)
				require.Equal(t, len(body), cap(body))
				borrowed[i] = body
				i++
			}
			for i, body := range borrowed {
				require.True(t, bytes.Equal(want[i], body), "borrowed body %d", i)
			}
		}
		detach()
		_, _, err := r.Next()
		require.Equal(t, io.EOF, err)
		for i, body := range kept {
			require.True(t, bytes.Equal(want[i], body), "kept body %d", i)
		}
	})
}

func TestEndInsideAFrameIsUnexpected(t *testing.T) {
	frame := encode(t, &Query{"select 1"})
	for n := 1; n < len(frame); n++ {
		_, _, err := NewReader(iotest.OneByteReader(bytes.NewReader(frame[:n]))).Next()
		require.ErrorIs(t, err, io.ErrUnexpectedEOF)
		require.ErrorIs(t, NewReader(bytes.NewReader(frame[:n])).NextInto(nil, make([]byte, 9)), io.ErrUnexpectedEOF)
	}
}

func TestReaderRefusesBadLengths(t *testing.T) {
	for header, want := range map[string]error{
		"D\x00\x00\x00\x00": ErrMalformed,
		"D\x00\x00\x00\x03": ErrMalformed,
		"D\x80\x00\x00\x00": ErrMalformed,
		"D\xff\xff\xff\xff": ErrMalformed,
		"D\x40\x00\x00\x05": ErrTooLarge,
		"D\x40\x00\x00\x04": io.ErrUnexpectedEOF,
	} {
		_, _, err := NewReader(strings.NewReader(header)).Next()
		require.ErrorIs(t, err, want, "%q", header)
	}
}

func TestLimitHoldsForBufferedMessagesAndConsumesNothing(t *testing.T) {
	r := NewReader(bytes.NewReader(encode(t, &CopyData{[]byte("abc")}, &CopyData{[]byte("abcd")})))
	r.SetLimit(3)
	_, _, err := r.Next()
	require.NoError(t, err)
	assert.True(t, r.Ready())
	_, _, err = r.Next()
	require.EqualError(t, err, "message too large: type 'd' has 4 bytes, and the limit is 3")
	r.SetLimit(0)
	_, body, err := r.Next()
	require.NoError(t, err)
	assert.Equal(t, "abcd", string(body))
}

func TestSetSourceKeepsBufferedBytes(t *testing.T) {
	frame := encode(t, &CopyData{[]byte("abcd")})
	r := NewReader(bytes.NewReader(frame[:7]))
	_, _, err := r.Peek()
	require.NoError(t, err)
	assert.Equal(t, 7, r.Buffered())
	r.SetSource(bytes.NewReader(frame[7:]))
	_, body, err := r.Next()
	require.NoError(t, err)
	assert.Equal(t, "abcd", string(body))
}

func TestASourceThatReturnsNothingIsAnError(t *testing.T) {
	_, _, err := NewReader(readFunc(func([]byte) (int, error) { return 0, nil })).Next()
	require.ErrorIs(t, err, io.ErrNoProgress)
}

func TestNextStartupRefusesBadLengths(t *testing.T) {
	for packet, want := range map[string]error{
		"\x00\x00\x00\x07": ErrMalformed,
		"\xff\xff\xff\xff": ErrMalformed,
		"\x00\x00\x27\x15": ErrTooLarge,
		"GET / HTTP/1.1":   ErrTooLarge,
		"\x00\x00\x27\x14": io.ErrUnexpectedEOF,
		"":                 io.EOF,
	} {
		_, err := NewReader(strings.NewReader(packet)).NextStartup()
		require.ErrorIs(t, err, want, "%q", packet)
	}
}

func TestAFailedNextIntoBreaksTheReader(t *testing.T) {
	r := NewReader(io.MultiReader(bigFrame(1<<20, 1<<19), iotest.ErrReader(os.ErrDeadlineExceeded)))
	require.ErrorContains(t, r.NextInto(nil, make([]byte, 3)), "room for 3 bytes")
	require.ErrorIs(t, r.NextInto(nil, make([]byte, 1<<20)), os.ErrDeadlineExceeded)
	r.SetSource(bytes.NewReader(encode(t, &Sync{})))
	_, _, err := r.Next()
	require.ErrorContains(t, err, "an earlier read failed inside a message")
}

func TestNextIntoBypassesTheBuffer(t *testing.T) {
	r, dst := NewReader(bigFrame(4<<20, 4<<20)), make([]byte, 4<<20)
	assert.Less(t, allocated(func() { require.NoError(t, r.NextInto(nil, dst)) }), int64(maxBufferSize))
}

func TestMemoryFollowsArrivalNotClaims(t *testing.T) {
	for _, sent := range []int{0, 100, 1 << 20, 8 << 20} {
		r := NewReader(bigFrame(900<<20, sent))
		spent := allocated(func() {
			_, _, err := r.Next()
			require.ErrorIs(t, err, io.ErrUnexpectedEOF)
		})
		assert.Less(t, spent, int64(4*sent+4*minBufferSize))
	}
}

func TestAHugeMessageCostsTwiceItsSizeAndIsLetGo(t *testing.T) {
	size := 500_000_000
	if testing.Short() {
		size /= 10
	}
	r := NewReader(io.MultiReader(bigFrame(size, size), bytes.NewReader(encode(t, &ReadyForQuery{'I'}))))
	before := liveHeap()
	spent := allocated(func() {
		_, body, err := r.Next()
		require.NoError(t, err)
		require.Equal(t, size, len(body)) //nolint:testifylint // Len would print the body
	})
	assert.Less(t, spent, int64(size)*21/10)

	typ, _, err := r.Next()
	require.NoError(t, err)
	assert.EqualValues(t, TypeReadyForQuery, typ)
	assert.Less(t, liveHeap()-before, int64(1<<20))
	runtime.KeepAlive(r)
}

func TestAStreamOfMessagesReusesItsBuffers(t *testing.T) {
	for _, size := range []int{10, 60 << 10, 256 << 10, 2 << 20} {
		r := NewReader(looping(encode(t, &CopyData{make([]byte, size)}, &CopyDone{})))
		spent := allocated(func() {
			for range 400 {
				_, _, err := r.Next()
				require.NoError(t, err)
			}
		})
		// A garbage collection may take the spare buffer now and then.
		assert.Less(t, spent, int64(20*size+maxBufferSize), "size %d", size)
	}
}

func TestTheBufferGrowsOnlyWhileReadsFillIt(t *testing.T) {
	row := encode(t, &DataRow{[][]byte{[]byte("12345")}})
	for rowsPerRead, want := range map[int]int{1: minBufferSize, 100_000: maxBufferSize} {
		src, largest := looping(slices.Repeat(row, rowsPerRead)), 0
		r := NewReader(readFunc(func(p []byte) (int, error) {
			largest = max(largest, len(p))
			return src.Read(p)
		}))
		for range 50_000 {
			_, _, err := r.Next()
			require.NoError(t, err)
		}
		assert.InDelta(t, want, largest, float64(len(row)))
	}
}

func TestReadingRowsAllocatesNothing(t *testing.T) {
	r := NewReader(looping(slices.Repeat(encode(t, &DataRow{[][]byte{[]byte("1"), nil}}), 100)))
	var row DataRow
	assert.Zero(t, testing.AllocsPerRun(5, func() {
		for range 1000 {
			_, body, _ := r.Next()
			require.NoError(t, row.Decode(body))
			var head [4]byte
			require.NoError(t, r.NextInto(head[:], body[:len(body)-4]))
		}
	}))
}

func TestDetachCostsLittleMoreThanTheBytesKept(t *testing.T) {
	frame := encode(t, &CopyData{make([]byte, 95)})
	r := NewReader(looping(frame))
	spent := allocated(func() {
		for range 10_000 {
			_, _, err := r.Next()
			require.NoError(t, err)
			r.Detach()
		}
	})
	assert.Less(t, spent, int64(2*10_000*len(frame)))
}
