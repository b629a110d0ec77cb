package protocol

import (
	"bytes"
	"io"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzDecode gives each input to every decoder.
func FuzzDecode(f *testing.F) {
	decoders := map[string]Message{}
	for _, m := range samples() {
		decoders[nameOf(m)] = zeroLike(m)
		f.Add(split(f, m, encode(f, m)))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		for name, m := range decoders {
			if err := m.Decode(body); err != nil {
				require.ErrorIs(t, err, ErrMalformed, name)
				continue
			}
			if p, ok := m.(*ParameterDescription); ok && len(p.OIDs) > maxCount {
				continue // accepted, but never sent
			}
			again := split(t, m, encode(t, m))
			if name != "ErrorResponse" && name != "NoticeResponse" {
				require.True(t, bytes.Equal(body, again), name)
				continue
			}
			// Their fields are put in order, so the first encoding may differ.
			require.NoError(t, m.Decode(again))
			second := encode(t, m)
			require.NoError(t, m.Decode(second[headerSize:]))
			require.Equal(t, second, encode(t, m))
		}
	})
}

func FuzzReader(f *testing.F) {
	for i, m := range samples() {
		f.Add(encode(f, m, m), uint8(i))
	}
	f.Fuzz(func(t *testing.T, stream []byte, chunk uint8) {
		src := bytes.NewReader(stream)
		r := NewReader(readFunc(func(p []byte) (int, error) { return src.Read(p[:min(len(p), int(chunk)+1)]) }))
		var seen []byte
		if body, err := r.NextStartup(); err == nil {
			seen = append(appendUint32(seen, uint32(lengthSize+len(body))), body...)
		}
		for {
			typ, body, err := r.Next()
			if err != nil {
				require.True(t, bytes.HasPrefix(stream, seen))
				require.Len(t, stream, len(seen)+r.Buffered()+src.Len())
				require.Equal(t, len(seen) == len(stream), err == io.EOF) //nolint:errorlint // it must be bare
				return
			}
			seen = append(appendHeader(seen, typ, len(body)), body...)
		}
	})
}

func FuzzTracer(f *testing.F) {
	for _, m := range samples() {
		frame := encode(f, m)
		f.Add(frame[0], split(f, m, frame))
	}
	f.Fuzz(func(t *testing.T, typ byte, body []byte) {
		var out bytes.Buffer
		tracer, frame := NewTracer(&out), append(appendHeader(nil, typ, len(body)), body...)
		tracer.Backend(typ, body)
		tracer.Frontend(frame)
		tracer.Frontend(body)
		tracer.Startup(frame[1:])
		tracer.Startup(body)
		require.GreaterOrEqual(t, bytes.Count(out.Bytes(), []byte("\n")), 4)
		require.Less(t, out.Len(), 1000+50*len(body), "output must follow the bytes, not the counts in them")
	})
}
