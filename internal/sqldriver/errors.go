package sqldriver

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"

	"github.com/pqwire/pqwire/conn"
)

// retryable translates the error of a call that database/sql repeats on another
// connection when it sees ErrBadConn. It gets that only if nothing can have run.
func (c *Conn) retryable(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if c.Native().IsClosed() && conn.SafeToRetry(err) && ctx.Err() == nil {
		if c.txCtx != nil { // there is no retry, so the caller sees this one
			return fmt.Errorf("%w: %w", driver.ErrBadConn, c.translate(err))
		}
		return driver.ErrBadConn
	}
	return c.translate(err)
}

func (c *Conn) translate(err error) error {
	if err == nil {
		return nil
	}
	// A Valuer or a dialer may have an ErrBadConn of its own, which says nothing
	// about what ran here.
	if errors.Is(err, driver.ErrBadConn) {
		err = errors.New(err.Error())
	}
	if c.dialect.Error != nil {
		return c.dialect.Error(err)
	}
	return err
}
