package largeobject

import (
	"context"
	"errors"
	"fmt"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/query"
	"github.com/pqwire/pqwire/internal/session"
)

func inTransaction(c *conn.Conn) bool { return c.TxStatus() != conn.TxIdle }

// uncommitted corrects the error of a step that cannot have committed anything.
// The statement layer does not know that, and reports the loss of the connection
// as an unknown outcome.
func uncommitted(ctx context.Context, c *conn.Conn, err error) error {
	if !errors.Is(err, session.ErrOutcomeUnknown) {
		return err
	}
	lost := session.ErrClosed
	if reason := (*query.Conn)(c).Session().Err(); errors.Is(reason, lost) {
		lost = reason
	} else if reason != nil {
		lost = fmt.Errorf("%w: %w", lost, reason)
	}
	if cause := session.ContextError(ctx); cause != nil && !errors.Is(lost, cause) {
		lost = fmt.Errorf("%w: %w", cause, lost)
	} else if errors.Is(err, context.Canceled) && !errors.Is(lost, context.Canceled) { // by Conn.Cancel
		lost = fmt.Errorf("%w: %w", context.Canceled, lost)
	}
	return session.MayHaveRun(lost)
}
