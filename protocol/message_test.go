package protocol

import (
	"bytes"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// manualFrames are written out from the manual's "Message Formats", for what
// pgproto3 lacks or gets wrong.
var manualFrames = []struct {
	message Message
	frame   string
}{
	{&AuthenticationKerberosV5{}, "R\x00\x00\x00\x08\x00\x00\x00\x02"},
	{&AuthenticationGSS{}, "R\x00\x00\x00\x08\x00\x00\x00\x07"},
	{&AuthenticationSSPI{}, "R\x00\x00\x00\x08\x00\x00\x00\x09"},
	{&BackendKeyData{258, []byte("long key")}, "K\x00\x00\x00\x10\x00\x00\x01\x02long key"},
	{&BackendKeyData{1, bytes.Repeat([]byte("k"), 256)}, "K\x00\x00\x01\x08\x00\x00\x00\x01" + strings.Repeat("k", 256)},
	{&CancelRequest{258, []byte("long key")}, "\x00\x00\x00\x14\x04\xd2\x16\x2e\x00\x00\x01\x02long key"},
	{&NegotiateProtocolVersion{Version30, nil}, "v\x00\x00\x00\x0c\x00\x03\x00\x00\x00\x00\x00\x00"},
	{&NegotiateProtocolVersion{Version32, []string{"_pq_.a", "_pq_.b"}}, "v\x00\x00\x00\x1a\x00\x03\x00\x02\x00\x00\x00\x02_pq_.a\x00_pq_.b\x00"},
	{&StartupMessage{Version32, []Parameter{{"user", "u"}, {"options", ""}}}, "\x00\x00\x00\x19\x00\x03\x00\x02user\x00u\x00options\x00\x00\x00"},
	{&FunctionCallResponse{}, "V\x00\x00\x00\x08\xff\xff\xff\xff"},
	{&SASLInitialResponse{"M", nil}, "p\x00\x00\x00\x0aM\x00\xff\xff\xff\xff"},
}

// samples returns a few of every message.
func samples() []Message {
	var all []Message
	for _, p := range slices.Concat(startupPairs, frontendPairs, responsePairs, backendPairs) {
		all = append(all, p.example(1), p.example(2), p.example(3))
	}
	for _, c := range manualFrames {
		all = append(all, c.message)
	}
	return all
}

// allocated returns the number of bytes that f allocates.
func allocated(f func()) int64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return int64(after.TotalAlloc - before.TotalAlloc)
}

func TestMessagesAgreeWithTheManual(t *testing.T) {
	for _, c := range manualFrames {
		assert.Equal(t, []byte(c.frame), encode(t, c.message))
		body := split(t, c.message, []byte(c.frame))
		got := zeroLike(c.message)
		require.NoError(t, got.Decode(body))
		assert.Equal(t, c.message, got)
		if typ := c.frame[0]; typ != 0 && typ != 'p' {
			got, err := DecodeBackend(typ, body)
			require.NoError(t, err)
			assert.Equal(t, c.message, got)
		}
	}
}

func TestDecodeRefusesShortAndLongBodies(t *testing.T) {
	for _, m := range samples() {
		body := split(t, m, encode(t, m))
		least, open := len(body), true
		switch m.(type) { // these end in a field that takes whatever is left
		case *CopyData, *SASLResponse, *GSSResponse:
			least = 0
		case *AuthenticationGSSContinue, *AuthenticationSASLContinue, *AuthenticationSASLFinal:
			least = 4
		case *BackendKeyData:
			least = 8
		case *CancelRequest:
			least = 12
		default:
			open = false
		}
		for n := range least {
			require.ErrorIs(t, zeroLike(m).Decode(body[:n]), ErrMalformed, "%s cut to %d", fields(m), n)
		}
		if !open {
			require.ErrorIs(t, zeroLike(m).Decode(append(body, 0)), ErrMalformed, fields(m))
		}
	}
}

func TestDecodeNamesTheFaultAndAllocatesLittle(t *testing.T) {
	for _, c := range []struct {
		into       Message
		body, want string
	}{
		{&DataRow{}, "\x00\x01\xff\xff\xff\xfe", "DataRow has a negative field length"},
		{&DataRow{}, "\x00\x01\x80\x00\x00\x00", "DataRow has a negative field length"},
		{&DataRow{}, "\x00\x01\x7f\xff\xff\xffx", "DataRow has a field longer than the message"},
		{&DataRow{}, "\xff\xff", "DataRow counts more items than it holds"},
		{&RowDescription{}, "\xff\xff", "counts more items"},
		{&ParameterDescription{}, "\xff\xff", "counts more items"},
		{&Bind{}, "\x00\x00\x00\x00\xff\xff", "counts more items"},
		{&NegotiateProtocolVersion{}, "\x00\x03\x00\x00\xff\xff\xff\xff", "counts more items"},
		{&NegotiateProtocolVersion{}, "\x00\x03\x00\x00\x00\x01\x00\x00" + strings.Repeat("\x00", 1<<16), "more than 65535"},
		{&FunctionCallResponse{}, "\xff\xff\xff\xfe", "negative field length"},
		{&ReadyForQuery{}, "X", "unknown transaction status"},
		{&Describe{}, "X\x00", "neither a statement nor a portal"},
		{&BackendKeyData{}, strings.Repeat("k", 4+257), "not 4 to 256 bytes"},
		{&AuthenticationOk{}, "\x00\x00\x00\x03", "code of another message"},
		{&StartupMessage{}, strings.Repeat("a\x00", 5001), "over 10000 bytes"},
		{&Query{}, "select", "no terminator"},
	} {
		var err error
		body := []byte(c.body)
		assert.Less(t, allocated(func() { err = c.into.Decode(body) }), int64(64<<10), c.want)
		require.ErrorIs(t, err, ErrMalformed)
		require.ErrorContains(t, err, c.want)
	}
	endless := []byte("\x00\x00\x00\x0a" + strings.Repeat("m\x00", 1<<16) + "\x00")
	require.ErrorContains(t, new(AuthenticationSASL).Decode(endless), "more than 65535")
}

func TestUnknownMessagesAreMalformed(t *testing.T) {
	_, err := DecodeBackend(TypeQuery, nil)
	require.EqualError(t, err, "malformed message: unknown message type 'Q' from the server")
	_, err = DecodeFrontend(TypeReadyForQuery, nil)
	require.EqualError(t, err, "malformed message: unknown message type 'Z' from the client")
	_, err = DecodeBackend(TypeAuthentication, []byte{0, 0, 0, 99})
	require.EqualError(t, err, "malformed message: unknown authentication request 99")
}

func TestAppendRefusesWhatCannotBeSent(t *testing.T) {
	huge := slices.Repeat([][]byte{make([]byte, 1<<20)}, 4097) // wraps a 32-bit size
	for _, c := range []struct {
		message Message
		want    string
	}{
		{&Query{"select \x00"}, "SQL text has a zero byte at offset 7"},
		{&Parse{SQL: "\x00"}, "SQL text has a zero byte at offset 0"},
		{&Parse{Name: "a\x00"}, "statement name has a zero byte at offset 1"},
		{&Bind{Portal: "\x00"}, "portal name has a zero byte"},
		{&Close{KindPortal, "\x00"}, "portal name has a zero byte"},
		{&Execute{Portal: "\x00"}, "portal name has a zero byte"},
		{&PasswordMessage{"a\x00"}, "password has a zero byte"},
		{&CommandComplete{[]byte{0}}, "command tag has a zero byte"},
		{&ErrorResponse{Diagnostics{Hint: "\x00"}}, "diagnostic field has a zero byte"},
		{&ErrorResponse{Diagnostics{Unknown: map[byte]string{0: "x"}}}, "cannot be sent"},
		{&ErrorResponse{Diagnostics{Unknown: map[byte]string{'M': "x"}}}, "cannot be sent"},
		{&StartupMessage{Parameters: []Parameter{{"user", "a\x00options"}}}, "value has a zero byte"},
		{&StartupMessage{Parameters: []Parameter{{"", "x"}}}, "name is empty"},
		{&StartupMessage{Parameters: []Parameter{{"x", strings.Repeat("x", 9993)}}}, "10001 bytes, and a server accepts at most 10000"},
		{&Bind{Params: make([][]byte, 65536)}, "65536 parameters are too many: the protocol allows 65535"},
		{&Bind{ResultFormats: make([]int16, 65536)}, "65536 result formats are too many"},
		{&Parse{ParamOIDs: make([]uint32, 65536)}, "65536 parameters are too many"},
		{&FunctionCall{Args: make([][]byte, 65536)}, "65536 arguments are too many"},
		{&Bind{Params: huge}, "message too large"},
		{&FunctionCall{Args: huge[:1024]}, "a server accepts at most 1073741818"},
		{&Describe{}, "neither KindStatement nor KindPortal"},
		{&ReadyForQuery{}, "transaction status"},
		{&CancelRequest{Key: []byte("abc")}, "cancel key has 3 bytes"},
		{&BackendKeyData{Key: make([]byte, 257)}, "cancel key has 257 bytes"},
	} {
		var (
			dst = []byte("before")
			err error
		)
		assert.Less(t, allocated(func() { dst, err = c.message.Append(dst) }), int64(64<<10), c.want)
		require.ErrorContains(t, err, c.want)
		assert.Equal(t, "before", string(dst))
	}
}

func TestCountsAreUnsigned(t *testing.T) {
	m := &Bind{ParamFormats: make([]int16, 65535), Params: make([][]byte, 65535)}
	var got Bind
	require.NoError(t, got.Decode(encode(t, m)[headerSize:]))
	assert.Len(t, got.ParamFormats, 65535)
	assert.Len(t, got.Params, 65535)
}

func TestParameterCountMayWrapAround(t *testing.T) {
	var m ParameterDescription
	require.NoError(t, m.Decode(append([]byte{0, 2}, make([]byte, 4*65538)...)))
	assert.Len(t, m.OIDs, 65538)
	require.ErrorIs(t, m.Decode(append([]byte{0, 2}, make([]byte, 4*65537)...)), ErrMalformed)
}

func TestDataRowBorrowsClippedValues(t *testing.T) {
	body := encode(t, &DataRow{[][]byte{[]byte("ab"), nil, {}, []byte("c")}})[headerSize:]
	var row DataRow
	require.NoError(t, row.Decode(body))
	assert.Equal(t, [][]byte{[]byte("ab"), nil, {}, []byte("c")}, row.Values)
	assert.Same(t, &body[6], &row.Values[0][0])
	for _, v := range row.Values {
		assert.Equal(t, len(v), cap(v))
	}
}

func TestDiagnosticsOutliveTheBodyAndKeepOddFields(t *testing.T) {
	body := []byte("SFEHLER\x00Mboom\x00Pnear\x00L12\x00Znew\x00\x00")
	var m ErrorResponse
	require.NoError(t, m.Decode(body))
	clear(body)
	assert.Equal(t, Diagnostics{
		Severity: "FEHLER", LocalizedSeverity: "FEHLER", Message: "boom", Line: 12,
		Unknown: map[byte]string{'P': "near", 'Z': "new"},
	}, m.Diagnostics)

	frame := encode(t, &NoticeResponse{Diagnostics{Severity: "LOG"}})
	assert.Equal(t, "SLOG\x00VLOG\x00\x00", string(frame[headerSize:]))
}

func TestAppendAndRepeatedDecodeAllocateNothing(t *testing.T) {
	for _, m := range samples() {
		frame := encode(t, m)
		// The room is exact, so a message that plans too much would allocate.
		dst := make([]byte, 0, len(frame))
		assert.Zero(t, testing.AllocsPerRun(10, func() { _, _ = m.Append(dst) }), "Append %s", nameOf(m))
		switch m.(type) {
		case *ErrorResponse, *NoticeResponse: // these copy
		default:
			into, body := zeroLike(m), split(t, m, frame)
			assert.Zero(t, testing.AllocsPerRun(10, func() { _ = into.Decode(body) }), "Decode %s", nameOf(m))
		}
	}
}

func TestMessagesStayOnTheStack(t *testing.T) {
	dst := make([]byte, 0, 1024)
	assert.Zero(t, testing.AllocsPerRun(10, func() {
		var value [8]byte
		name := string(append(value[:0], "stmt"...))
		dst, _ = (&Query{name}).Append(dst[:0])
		dst, _ = (&Parse{name, name, []uint32{23}}).Append(dst)
		dst, _ = (&Bind{name, name, []int16{1}, [][]byte{value[:]}, []int16{1}}).Append(dst)
		dst, _ = (&Describe{KindPortal, name}).Append(dst)
		dst, _ = (&Execute{name, 1}).Append(dst)
		dst, _ = (&Close{KindPortal, name}).Append(dst)
		dst, _ = (&FunctionCall{1, []int16{1}, [][]byte{value[:]}, 1}).Append(dst)
		dst, _ = (&CopyData{value[:]}).Append(dst)
		dst, _ = (&CancelRequest{1, value[:]}).Append(dst)
	}))
}
