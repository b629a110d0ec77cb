package conn

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/sqlstate"
)

// A Beginner opens transactions. [Conn], [Held], [Tx] and the pool are Beginners.
type Beginner interface {
	BeginTx(ctx context.Context, options TxOptions) (*Tx, error)
}

const (
	// The pause before a retry is random, up to a bound that doubles between these.
	firstTxPause = 2 * time.Millisecond
	lastTxPause  = 250 * time.Millisecond

	// maxTxTries ends the retries under a context that has no deadline to end them.
	maxTxTries = 50
)

// InTx calls f in a transaction. It commits if f returns nil, and rolls back if f
// returns an error or panics.
//
// After a serialization failure (40001) or a deadlock (40P01), from f or from the
// commit, it pauses and calls f again in a new transaction: until ctx ends, or up
// to 50 times if ctx has no deadline. So f must have no effect outside the
// transaction that cannot be repeated. [ErrOutcomeUnknown] is never retried.
//
// If db is a *Tx, f runs once, in a savepoint: only the whole transaction can be retried.
func InTx(ctx context.Context, db Beginner, options TxOptions, f func(*Tx) error) error {
	if db == nil || f == nil {
		return session.NotRun(errors.New("InTx got nil: pass a connection, a pool or a transaction, and a func(*conn.Tx) error"))
	}
	for tries, bound := 1, firstTxPause; ; tries, bound = tries+1, min(2*bound, lastTxPause) {
		undone, err := tryTx(ctx, db, options, f)
		if err == nil || !undone || !lostConflict(err) {
			return err
		}
		if _, bounded := ctx.Deadline(); !bounded && tries == maxTxTries {
			return fmt.Errorf("the transaction lost a conflict %d times; a context with a deadline is retried until then: %w", tries, err)
		}
		select {
		case <-time.After(rand.N(bound)):
		case <-ctx.Done():
			return fmt.Errorf("%w, after try %d of the transaction: %w", session.ContextError(ctx), tries, err)
		}
	}
}

// tryTx runs f once. undone is false for a savepoint, and if f ended the
// transaction itself, which it may have done by committing.
func tryTx(ctx context.Context, db Beginner, options TxOptions, f func(*Tx) error) (undone bool, err error) {
	tx, err := db.BeginTx(ctx, options)
	if err != nil {
		return false, err
	}
	defer tx.Rollback(ctx) // for a panic, and for a Commit that finds the connection busy
	err = f(tx)
	undone = !tx.inner().Nested() && !tx.inner().EndedInside()
	if err != nil {
		return !errors.Is(tx.Rollback(ctx), ErrTxDone) && undone, err
	}
	return undone, tx.Commit(ctx)
}

func lostConflict(err error) bool {
	code := sqlstate.Of(err)
	return (code == sqlstate.SerializationFailure || code == sqlstate.DeadlockDetected) && !errors.Is(err, ErrOutcomeUnknown)
}
