package protocol

import (
	"bytes"
	"encoding/hex"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// replay visits the frames of a real session of libpq 18.6, which
// testdata/record.py recorded. The startup packet has type 0.
func replay(t *testing.T, visit func(direction string, typ byte, body []byte)) {
	t.Helper()
	recording, err := os.ReadFile("testdata/session.hex")
	require.NoError(t, err)
	readers := map[string]*Reader{"F": NewReader(nil), "B": NewReader(nil)}
	words := strings.Fields(string(recording))
	for i := 0; i < len(words); i += 2 {
		direction, r := words[i], readers[words[i]]
		r.SetSource(hex.NewDecoder(strings.NewReader(words[i+1])))
		if i == 0 {
			body, err := r.NextStartup()
			require.NoError(t, err)
			visit(direction, 0, body)
		}
		for typ, body, err := r.Next(); err == nil; typ, body, err = r.Next() {
			visit(direction, typ, body)
		}
	}
	require.Zero(t, readers["F"].Buffered()+readers["B"].Buffered())
}

func TestARealSessionSurvivesDecodingAndEncoding(t *testing.T) {
	replay(t, func(direction string, typ byte, body []byte) {
		m, err := DecodeBackend(typ, body)
		if typ == 0 {
			m, err = DecodeStartup(body)
		} else if direction == "F" {
			m, err = DecodeFrontend(typ, body)
		}
		require.NoError(t, err)
		assert.Equal(t, body, split(t, m, encode(t, m)))
	})
}

func TestTraceMatchesLibpq(t *testing.T) {
	var got strings.Builder
	tracer := NewTracer(&got)
	replay(t, func(direction string, typ byte, body []byte) {
		frame := append(appendHeader(nil, typ, len(body)), body...)
		switch {
		case direction == "B":
			tracer.Backend(typ, body)
		case typ == 0:
			tracer.Startup(frame[1:])
		default:
			tracer.Frontend(frame)
		}
	})

	libpq, err := os.ReadFile("testdata/session.trace")
	require.NoError(t, err)
	want := strings.ReplaceAll(string(libpq), "\r\n", "\n")
	// These are the documented differences.
	want = regexp.MustCompile(`((?:SASL|BackendKeyData)[^'\n]*)'.*'`).ReplaceAllString(want, "$1'********'")
	want = regexp.MustCompile(`F\t\d+\tSASL`).ReplaceAllString(want, "F\tNN\tSASL")
	want = regexp.MustCompile(`SASLFinal.*\n`).ReplaceAllString(want, "${0}B\t8\tAuthenticationOk\n")
	assert.Equal(t, want, got.String())
}

func TestTraceNeverShowsASecret(t *testing.T) {
	secret := []byte("hush")
	requests := []Message{
		&AuthenticationOk{}, &AuthenticationCleartextPassword{}, &AuthenticationMD5Password{[4]byte(secret)},
		&AuthenticationGSS{}, &AuthenticationGSSContinue{secret}, &AuthenticationSASL{[]string{"M"}},
		&AuthenticationSASLContinue{secret}, &AuthenticationSASLFinal{secret}, &BackendKeyData{1, secret},
	}
	responses := encode(t, &PasswordMessage{"hush"}, &SASLInitialResponse{"M", secret}, &SASLResponse{secret}, &GSSResponse{secret})
	var out strings.Builder
	tracer := NewTracer(&out)
	for _, request := range requests {
		frame := encode(t, request)
		tracer.Backend(frame[0], frame[headerSize:])
		for n := range len(responses) + 1 {
			tracer.Frontend(responses[:n])
		}
	}
	tracer.Startup(encode(t, &CancelRequest{7, secret}))
	assert.NotContains(t, out.String(), "hus")
	assert.Contains(t, out.String(), "B\t12\tAuthenticationMD5Password\n")
	assert.Contains(t, out.String(), "F\tNN\tPasswordMessage\t \"********\"\n")
	assert.Contains(t, out.String(), "F\t16\tCancelRequest\t 1234 5678 7 '********'\n")
}

func TestTraceNamesEveryMessage(t *testing.T) {
	for _, m := range samples() {
		var out strings.Builder
		tracer, frame := NewTracer(&out), encode(t, m)
		switch got, _ := DecodeBackend(frame[0], frame[headerSize:]); {
		case frame[0] == TypePasswordMessage: // named by context, and tested above
			continue
		case frame[0] == 0:
			tracer.Startup(frame)
		case got != nil && nameOf(got) == nameOf(m):
			tracer.Backend(frame[0], frame[headerSize:])
		default:
			tracer.Frontend(frame)
		}
		assert.Regexp(t, `^[FB]\t\d+\t`+nameOf(m)+`[\t\n]`, out.String())
		assert.NotContains(t, out.String(), "malformed")
	}
}

func TestTraceShowsAMalformedMessageUpToItsFault(t *testing.T) {
	var out strings.Builder
	tracer := NewTracer(&out)
	tracer.Backend(TypeDataRow, []byte("\x00\x02\x00\x00\x00\x01a\xff\xff\xff\xfe"))
	tracer.Backend(TypeNoData, []byte("x"))
	tracer.Backend('?', []byte("x"))
	tracer.Frontend([]byte("Q\x00\x00\x00\x09"))
	assert.Equal(t, "B\t15\tDataRow\t 2 1 'a' (malformed: has a negative field length)\n"+
		"B\t5\tNoData (malformed: has bytes after its last field)\n"+
		"B\t5\tUnknown message: 3f\n"+
		"F\t5\tIncomplete message\n", out.String())
}

func TestConcurrentTracesKeepLinesWhole(t *testing.T) {
	var (
		out bytes.Buffer
		wg  sync.WaitGroup
	)
	tracer, frame := NewTracer(&out), encode(t, &Sync{})
	tracer.SetTimestamps(true)
	for range 100 {
		wg.Go(func() { tracer.Frontend(frame) })
		wg.Go(func() { tracer.Backend(TypeNoData, nil) })
	}
	wg.Wait()
	assert.Regexp(t, `^(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{6}\t(F\t4\tSync|B\t4\tNoData)\n)+$`, out.String())
	assert.Equal(t, 200, strings.Count(out.String(), "\n"))
}
