package auth

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"math"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/xdg-go/scram"
)

func request(code uint32, data string) []byte {
	return append(binary.BigEndian.AppendUint32(nil, code), data...)
}

func withPassword(password string) *Settings {
	return &Settings{Password: func(context.Context) (string, error) { return password, nil }}
}

func withKeys() *Settings {
	return &Settings{ClientKey: make([]byte, 32), ServerKey: make([]byte, 32)}
}

// startSCRAM returns the mechanism that the client chose and its first message.
func startSCRAM(ctx context.Context, e *Exchange, offered ...string) (mechanism, first string, err error) {
	reply, err := e.Step(ctx, request(codeSASL, strings.Join(offered, "\x00")+"\x00\x00"))
	if err != nil {
		return "", "", err
	}
	mechanism, rest, _ := strings.Cut(string(reply), "\x00")
	return mechanism, rest[4:], nil
}

// prove runs a login up to the client's proof.
func prove(ctx context.Context, s *Settings, salt string, iterations int) error {
	e := s.Begin("", nil)
	_, first, err := startSCRAM(ctx, e, mechanismSCRAM)
	if err != nil {
		return err
	}
	_, nonce, _ := strings.Cut(first, ",r=")
	_, err = e.Step(ctx, request(codeSASLContinue, "r="+nonce+"x,s="+salt+",i="+strconv.Itoa(iterations)))
	return err
}

func TestChannelBindingFlag(t *testing.T) {
	encrypted := &tls.ConnectionState{PeerCertificates: []*x509.Certificate{{SignatureAlgorithm: x509.SHA256WithRSA}}}
	plain, both := []string{mechanismSCRAM}, []string{mechanismSCRAMPlus, mechanismSCRAM}
	for _, tc := range []struct {
		mode          string
		state         *tls.ConnectionState
		offered       []string
		flag, refusal string
	}{
		{offered: plain, flag: "n"},
		{state: encrypted, offered: plain, flag: "y"},
		{state: encrypted, offered: both, flag: "p=tls-server-end-point"},
		{mode: bindingDisable, state: encrypted, offered: both, flag: "n"},
		{offered: both, refusal: "without TLS"},
		{mode: bindingRequire, state: encrypted, offered: plain, refusal: "does not offer"},
		{mode: bindingDisable, state: encrypted, offered: both[:1], refusal: "offers only"},
	} {
		for _, s := range []*Settings{withPassword("sesame"), withKeys()} {
			s.User, s.ChannelBinding = "alice", tc.mode
			mechanism, first, err := startSCRAM(t.Context(), s.Begin("", tc.state), tc.offered...)
			if tc.refusal != "" {
				assert.ErrorContains(t, err, tc.refusal)
				continue
			}
			require.NoError(t, err)
			assert.True(t, strings.HasPrefix(first, tc.flag+",,n=,r="), first)
			assert.Equal(t, tc.flag[0] == 'p', mechanism == mechanismSCRAMPlus)
		}
	}
}

func TestForeignNonceIsRefused(t *testing.T) {
	for _, s := range []*Settings{withPassword("sesame"), withKeys()} {
		e := s.Begin("", nil)
		_, _, err := startSCRAM(t.Context(), e, mechanismSCRAM)
		require.NoError(t, err)
		_, err = e.Step(t.Context(), request(codeSASLContinue, "r=replayed,s=c2FsdA==,i=1"))
		assert.ErrorContains(t, err, "nonce")
	}
}

func TestKeysAreDerivedOnceAndShared(t *testing.T) {
	password := rand.Text()
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() { assert.NoError(t, prove(t.Context(), withPassword(password), "c2FsdA==", 2*pollEvery)) })
	}
	wg.Wait()
	k := keyringFor(password)
	assert.Len(t, k.derived, 1)

	// With stop closed, any derivation this long would panic; a lookup does not.
	stopped := make(chan struct{})
	close(stopped)
	k.stop = stopped
	lookUp := func(salt string) func() {
		return func() {
			_, _ = k.client.GetStoredCredentialsWithError(scram.KeyFactors{Salt: salt, Iters: 2 * pollEvery})
		}
	}
	assert.NotPanics(t, lookUp("salt"))
	assert.Panics(t, lookUp("other"))
}

func TestStoppedDerivationDoesNotSpoilTheNextLogin(t *testing.T) {
	s := withPassword(rand.Text())
	s.MaxIterations = math.MaxInt32
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	require.ErrorIs(t, prove(ctx, s, "c2FsdA==", math.MaxInt32), context.DeadlineExceeded)
	assert.NoError(t, prove(t.Context(), s, "c2FsdA==", 4096))
}

func TestKeyCacheIsBounded(t *testing.T) {
	password := rand.Text()
	for i := range 3 * maxSalts {
		require.NoError(t, prove(t.Context(), withPassword(password), "c2FsdA==", i+1))
		assert.LessOrEqual(t, len(keyringFor(password).derived), maxSalts)
	}
	for range 2 * maxKeyrings {
		keyringFor(rand.Text())
	}
	assert.Len(t, keyrings.byPassword, maxKeyrings)
}

type unfinishedGSS struct{}

func (unfinishedGSS) Step(context.Context, []byte) ([]byte, bool, error) {
	return []byte("token"), false, nil
}

func TestUnfinishedGSSDoesNotSatisfyRequireAuth(t *testing.T) {
	for requireAuth, accepted := range map[string]bool{"": true, "gss": false, "!none": false} {
		s := &Settings{RequireAuth: requireAuth, GSS: func(context.Context, string, string) (GSSContext, error) { return unfinishedGSS{}, nil }}
		e := s.Begin("db", nil)
		_, err := e.Step(t.Context(), request(codeGSS, ""))
		require.NoError(t, err)
		_, err = e.Step(t.Context(), request(codeOK, ""))
		assert.Equal(t, accepted, err == nil, requireAuth)
	}
}

// A server that does not know the password can neither pass for one that does
// nor make the client reveal it, whatever it sends.
func FuzzExchange(f *testing.F) {
	join := func(messages ...[]byte) []byte { return bytes.Join(messages, []byte{0xff}) }
	sasl, challenge := request(codeSASL, "SCRAM-SHA-256\x00\x00"), request(codeSASLContinue, "r=NONCEx,s=c2FsdA==,i=2")
	f.Add(join(sasl, challenge, request(codeSASLFinal, "v=AAAA"), request(codeOK, "")))
	f.Add(join(sasl, request(codeSASLFinal, "v="), request(codeOK, "")))
	f.Add(join(sasl, challenge, request(codeSASLFinal, "e="), request(codeOK, "")))
	f.Add(join(sasl, challenge, request(codePassword, "")))
	f.Add(join(request(codeSASL, "OAUTHBEARER\x00\x00"), request(codeSASLContinue, `{"status":"invalid_token"}`), request(codeOK, "")))
	f.Fuzz(func(t *testing.T, stream []byte) {
		const password = "the password itself"
		for _, s := range []*Settings{withPassword(password), withKeys()} {
			s.RequireAuth, s.MaxIterations, s.OAuth.Issuer = "scram-sha-256,oauth", 16, "https://id.test"
			s.OAuthToken = func(context.Context, OAuthRequest) (string, error) { return "token", nil }
			e := s.Begin("db", nil)
			var nonce []byte
			for message := range bytes.SplitSeq(stream, []byte{0xff}) {
				reply, err := e.Step(t.Context(), bytes.ReplaceAll(message, []byte("NONCE"), nonce))
				if err != nil {
					break
				}
				if _, after, ok := bytes.Cut(reply, []byte("n=,r=")); ok {
					nonce = after
				}
				require.False(t, bytes.Contains(reply, []byte(password)) && !bytes.Contains(stream, []byte(password)))
			}
			require.False(t, e.Done())
		}
	})
}

func BenchmarkSCRAM(b *testing.B) {
	for name, password := range map[string]func() string{"derived": rand.Text, "reused": func() string { return "sesame" }} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if err := prove(b.Context(), withPassword(password()), "c2FsdA==", 4096); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
