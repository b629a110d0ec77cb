package auth

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding"
	"encoding/base64"
	"fmt"
	"hash"
	"sync"
	"sync/atomic"

	"github.com/xdg-go/scram"
)

const (
	maxKeyrings = 64 // passwords remembered
	maxSalts    = 16 // derivations remembered for each
	// pollEvery is how many digests pass between looks at the context: well
	// under a millisecond of work.
	pollEvery = 1024
)

// keyring holds the SCRAM keys derived from one password. Deriving them is most
// of the client's work in a login, and the result depends only on the password,
// the salt and the iteration count, so all connections share it.
type keyring struct {
	client *scram.Client // caches the keys
	salts  atomic.Int32  // derivations so far

	turn chan struct{} // held during a derivation, so that concurrent logins share one
	// Guarded by turn.
	stop    <-chan struct{}
	derived map[scram.KeyFactors]bool
}

var keyrings = struct {
	sync.Mutex
	byPassword map[[sha256.Size]byte]*keyring
}{byPassword: map[[sha256.Size]byte]*keyring{}}

func keyringFor(password string) *keyring {
	id := sha256.Sum256([]byte(password))
	keyrings.Lock()
	defer keyrings.Unlock()
	k, known := keyrings.byPassword[id]
	if known && k.salts.Load() < maxSalts {
		return k
	}
	if !known && len(keyrings.byPassword) >= maxKeyrings {
		for other := range keyrings.byPassword {
			delete(keyrings.byPassword, other)
			break
		}
	}
	k = newKeyring(password)
	keyrings.byPassword[id] = k
	return k
}

func newKeyring(password string) *keyring {
	k := &keyring{turn: make(chan struct{}, 1), derived: map[scram.KeyFactors]bool{}}
	newHash := scram.HashGeneratorFcn(func() hash.Hash {
		plain := sha256.New()
		if resumable, ok := plain.(resumableHash); ok {
			return &stoppableHash{resumableHash: resumable, keyring: k}
		}
		return plain
	})
	// The server takes the user name from the startup packet. The constructor
	// that skips SASLprep cannot fail.
	client, _ := newHash.NewClientUnprepped("", saslPrep(password), "")
	k.client = client.WithMinIterations(1)
	return k
}

// resumableHash can save and restore its state. crypto/hmac uses that to avoid
// hashing the key again in each round, which halves its work.
type resumableHash interface {
	hash.Hash
	encoding.BinaryMarshaler
	encoding.BinaryUnmarshaler
}

// stoppableHash lets a context stop PBKDF2, whose loop takes no context and can
// return no error: Sum panics once the context has ended. Only that loop uses one
// hash pollEvery times, and it runs only inside derive, which recovers the panic.
type stoppableHash struct {
	resumableHash
	keyring *keyring
	sums    int
}

type derivationStopped struct{}

func (h *stoppableHash) Sum(b []byte) []byte {
	if h.sums++; h.sums%pollEvery == 0 {
		select {
		case <-h.keyring.stop:
			panic(derivationStopped{})
		default:
		}
	}
	return h.resumableHash.Sum(b)
}

// derive computes the keys for factors, unless it has before, and stops when
// ctx ends.
func (k *keyring) derive(ctx context.Context, factors scram.KeyFactors) (keys scram.StoredCredentials, err error) {
	select {
	case k.turn <- struct{}{}:
	case <-ctx.Done():
		return keys, ctx.Err()
	}
	defer func() {
		k.stop = nil
		<-k.turn
		if r := recover(); r != nil {
			if _, ours := r.(derivationStopped); !ours {
				panic(r)
			}
			err = ctx.Err()
		}
	}()
	k.stop = ctx.Done()
	if keys, err = k.client.GetStoredCredentialsWithError(factors); err != nil {
		return keys, fmt.Errorf("deriving SCRAM keys: %w", err)
	}
	if !k.derived[factors] {
		k.derived[factors] = true
		k.salts.Add(1)
	}
	return keys, nil
}

// SCRAMVerifier returns password in the form that pg_authid stores for
// scram-sha-256, with a fresh salt.
func SCRAMVerifier(ctx context.Context, password string, iterations int) (string, error) {
	salt := make([]byte, 16)
	_, _ = rand.Read(salt) // never fails
	keys, err := newKeyring(password).derive(ctx, scram.KeyFactors{Salt: string(salt), Iters: iterations})
	if err != nil {
		return "", err
	}
	encode := base64.StdEncoding.EncodeToString
	return fmt.Sprintf("SCRAM-SHA-256$%d:%s$%s:%s", iterations, encode(salt), encode(keys.StoredKey), encode(keys.ServerKey)), nil
}
