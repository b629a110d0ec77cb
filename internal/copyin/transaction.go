package copyin

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/pqwire/pqwire/internal/query"
	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/internal/sqltext"
	"github.com/pqwire/pqwire/internal/state"
)

// A held cursor is run when its transaction commits, and this one then fails.
// That stops a COMMIT in the middle of a load, by whichever way it is sent.
const (
	lockSQL = `DECLARE pqwire_load NO SCROLL CURSOR WITH HOLD FOR
SELECT pg_catalog.concat('cannot commit half of a load: close every pgcopy.Writer first')::pg_catalog.int4`
	unlockSQL = "CLOSE pqwire_load"
)

var errScopeEnded = fmt.Errorf("%w, or a savepoint was rolled back, in the middle of the load", sql.ErrTxDone)

// A transaction is one that a writer had to open for itself. Writers that start
// while it is open share it, and the last of them commits.
type transaction struct {
	scope   *state.Scope
	writers int
	locked  bool  // lockSQL has run
	err     error // why a writer rolled it back
}

// remembered is what a connection keeps of its loads.
type remembered struct {
	transaction     *transaction        // the newest that a writer opened
	loads           map[string]lastLoad // by their SQL
	spare           []byte              // the last small load's buffer, unless a writer has it
	catalogsRefused bool
}

// join notes which transaction the load is in.
func (w *Writer) join(began bool) {
	w.home = w.c.State().Scope()
	w.scope, w.needsBegin = w.home, false
	last := query.Attachment[remembered](w.c)
	if began {
		last.transaction = &transaction{scope: w.home}
	}
	if t := last.transaction; t != nil && !t.scope.Ended() {
		w.own = t
		t.writers++
	}
}

// checkScope fails if rows that were sent have been rolled back, or committed
// without the rest. Undoing an earlier segment always undoes the latest too.
func (w *Writer) checkScope() error {
	switch {
	case w.own != nil && w.own.err != nil:
		return fmt.Errorf("another writer in the same load failed: %w", w.own.err)
	case w.scope.Ended():
		return errScopeEnded
	case w.session.Status() == session.StatusFailed:
		return errors.New("a statement failed in the middle of the load, and took the load's transaction with it")
	}
	return nil
}

// commit ends the writer's part in its own transaction.
func (w *Writer) commit() error {
	if w.own == nil {
		return nil
	}
	if w.own.writers--; w.own.writers > 0 {
		return nil
	}
	request := query.Request{SQL: "COMMIT"}
	if w.own.locked {
		request.SQL = unlockSQL + "; COMMIT"
	}
	tag, err := w.c.Exec(w.ctx, request, nil)
	if err == nil && tag == "ROLLBACK" {
		return query.ErrTxRolledBack
	}
	return err
}

// undo makes sure that no row of a failed load can be committed.
func (w *Writer) undo(reason error) {
	switch {
	case w.needsBegin:
		if w.session.Status() != session.StatusIdle && w.sentBegin {
			w.rollBack(reason)
		}
	case w.own != nil && !w.own.scope.Ended():
		w.own.err = reason
		w.rollBack(reason)
	case !w.home.Ended() && (w.session.Status() == session.StatusInTx || len(w.laterSavepoints()) > 0):
		w.forceCleanup(reason, w.failTransaction)
	}
}

// laterSavepoints are the savepoints that were set after the first rows were stored.
func (w *Writer) laterSavepoints() []string {
	if w.first == nil {
		return nil
	}
	return w.first.Savepoints()
}

// failTransaction fails the caller's transaction at the depth of the first
// rows, so that only a rollback that undoes them too can revive it.
func (w *Writer) failTransaction(x *session.Exchange) error {
	var script strings.Builder
	for _, name := range w.laterSavepoints() {
		script.WriteString(query.Savepoint(sqltext.QuoteIdentifier(name)).UndoSQL() + ";")
	}
	x.SetUnfinished(!w.home.Ended())
	if script.Len() == 0 {
		return nil
	}
	return w.c.InternalQuery(x, script.String(), nil)
}

func (w *Writer) rollBack(reason error) {
	w.session.Abandon(loadFailed(reason)) // whatever is open was started in the transaction
	w.forceCleanup(reason, func(x *session.Exchange) error { return w.c.InternalQuery(x, "ROLLBACK", nil) })
}

// forceCleanup runs clean-up even if the context has ended or another call will not
// make way. If it cannot, it closes the session, which rolls back too.
func (w *Writer) forceCleanup(reason error, cleanUp func(*session.Exchange) error) {
	defer w.session.LimitCleanup(w.ctx)()
	x, err := w.c.Borrow(context.Background())
	if err != nil {
		w.session.Abandon(loadFailed(reason))
		x, err = w.c.Borrow(context.Background())
	}
	if err == nil {
		err = cleanUp(x)
		_ = x.Close(reason)
	}
	if err != nil {
		_ = w.session.Break(fmt.Errorf("%w, and could not be undone otherwise (%v)", loadFailed(reason), err))
	}
}

func loadFailed(reason error) error {
	return fmt.Errorf("a load on the connection failed: %w", session.MayHaveRun(reason))
}
