package query

import (
	"context"
	"errors"
	"strings"

	"github.com/pqwire/pqwire/internal/result"
	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/internal/sqltext"
	"github.com/pqwire/pqwire/protocol"
)

// resetCommands do what DISCARD ALL does, but keep the driver's prepared statements.
// RESET ALL is first, as a setting such as statement_timeout could fail the others.
var resetCommands = []string{
	"RESET ALL", "SET SESSION AUTHORIZATION DEFAULT", "RESET ROLE", "CLOSE ALL", "UNLISTEN *",
	"DISCARD TEMP", "DISCARD SEQUENCES", "SELECT pg_catalog.pg_advisory_unlock_all()",
}

var resetSQL = strings.Join(resetCommands, "; ") + "; SELECT name FROM pg_catalog.pg_prepared_statements WHERE from_sql"

// A resetMark holds the state's generation as it was after the last reset.
type resetMark struct{ generation uint64 }

// ResetSession gives an idle session the state that it had at login.
func (c *Conn) ResetSession(ctx context.Context) error {
	x, err := c.Borrow(ctx)
	if err != nil {
		return err
	}
	if err := x.Close(c.resetSession(x)); err != nil {
		return err
	}
	for {
		if n, err := c.WaitForNotification(endedContext); n == nil && !errors.Is(err, session.ErrNotificationsLost) {
			return nil
		}
	}
}

func (c *Conn) resetSession(x *session.Exchange) error {
	c.closeNamedStmts()
	if err := c.sendCloses(x); err != nil {
		return err
	}
	mark := Attachment[resetMark](c)
	x.Append(&protocol.Query{SQL: resetSQL})
	if err := x.FlushInternal(); err != nil {
		return err
	}
	// Unless the session has changed what a statement means, undoing its changes
	// cannot either, and the tags must not make every remembered statement stale.
	if c.state.Generation() == mark.generation {
		c.state.Ignore(len(resetCommands))
	}
	var deallocate strings.Builder
	err := c.ReceiveInternal(x, resetSQL, func(row *result.Record) error {
		if row.Columns[0].Name == "name" {
			deallocate.WriteString("DEALLOCATE " + sqltext.QuoteIdentifier(string(row.Values[0])) + ";")
		}
		return nil
	})
	if err == nil && deallocate.Len() > 0 {
		err = c.InternalQuery(x, deallocate.String(), nil)
	}
	mark.generation = c.state.Generation()
	return err
}
