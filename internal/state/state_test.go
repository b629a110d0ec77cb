package state

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/internal/sqltext"
)

// play enters a script that succeeds. Each statement's tag is its first word.
func play(s *State, script string) {
	info := sqltext.Analyze(script, false)
	s.Starting(info.Changes, info.TxCommands)
	for statement := range strings.SplitSeq(script, "; ") {
		tag, _, _ := strings.Cut(statement, " ")
		if strings.HasPrefix(statement, "PREPARE TRANSACTION") {
			tag = "PREPARE TRANSACTION"
		}
		s.CommandCompleted([]byte(tag))
	}
}

func TestScopeFollowsTransactionCommands(t *testing.T) {
	for _, c := range []struct {
		script      string // runs after SAVEPOINT a; SAVEPOINT b
		ended, gone bool   // of b
		later       []string
	}{
		{script: "SELECT 1"},
		{script: "SAVEPOINT c; SAVEPOINT D", later: []string{"d", "c"}},
		{script: "SAVEPOINT c; ROLLBACK TO c", later: []string{"c"}},
		{script: "SAVEPOINT b; RELEASE b"},
		{script: "RELEASE b", gone: true},
		{script: "RELEASE a", gone: true},
		{script: "RELEASE b; ROLLBACK TO a", ended: true, gone: true},
		{script: "ROLLBACK TO a", ended: true, gone: true},
		{script: "COMMIT AND CHAIN", ended: true, gone: true},
		{script: "ROLLBACK", ended: true, gone: true},
		{script: "PREPARE TRANSACTION 'x'", ended: true, gone: true},
		{script: "PREPARE x AS SELECT 1"},
		{script: `SAVEPOINT U&"b"; RELEASE b`},
		{script: `ROLLBACK TO U&"a"`, ended: true},
		{script: `ROLLBACK TO U&"a"; COMMIT`, ended: true, gone: true},
	} {
		s := New(nil)
		play(s, "SAVEPOINT a; SAVEPOINT b")
		b := s.Savepoint("b")
		play(s, c.script)
		assert.Equal(t, c.ended, b.Ended(), c.script)
		assert.Equal(t, c.gone, b.Gone(), c.script)
		assert.Equal(t, c.later, b.Savepoints(), c.script)
		s.Ready(true, false)
		assert.True(t, b.Ended() && b.Gone(), c.script)
	}
}

func TestDropEndsLaterSavepointsInSpiteOfDoubt(t *testing.T) {
	s := New(nil)
	var scopes []*Scope
	for _, name := range []string{"a", "b", "c"} {
		play(s, "SAVEPOINT "+name)
		scopes = append(scopes, s.Savepoint(name))
	}
	play(s, `SAVEPOINT U&"d"; ROLLBACK TO d; RELEASE b`)
	scopes[1].Drop()
	assert.Equal(t, []bool{false, true, true}, []bool{scopes[0].Gone(), scopes[1].Gone(), scopes[2].Gone()})
}

// The outer scopes are replaced with nil, so any command that visits one panics.
func TestCommandsVisitOnlyTheSavepointsThatTheyEnd(t *testing.T) {
	s := New(nil)
	for i := range 1000 {
		play(s, fmt.Sprint("SAVEPOINT s", i))
	}
	clear(s.scopes[:1000])
	assert.NotPanics(t, func() {
		play(s, "SAVEPOINT a")
		a := s.Savepoint("a")
		play(s, "SAVEPOINT b; ROLLBACK TO a; RELEASE a")
		a.Drop()
		assert.True(t, a.Gone())
	})
	assert.Len(t, s.scopes, 1001)
	assert.Empty(t, s.held)
}

func TestChainOfReleasesIsWalkedOnce(t *testing.T) {
	s := New(nil)
	top := s.Scope()
	play(s, strings.Repeat("SAVEPOINT a; ", 100)+"SELECT")
	innermost := s.Scope()
	play(s, strings.Repeat("RELEASE a; ", 100)+"SELECT")
	require.False(t, innermost.Ended())
	assert.Same(t, top, innermost.heir)
}

func TestGenerationGrowsOnlyWhenStatementsMayBeStale(t *testing.T) {
	for _, c := range []struct {
		before, script string
		grows          bool
	}{
		{"BEGIN", "INSERT INTO t VALUES (1); COMMIT", false},
		{"BEGIN", "SET LOCAL work_mem = 1; SELECT set_config('app.user', 'x', true); ROLLBACK", false},
		{"BEGIN", "ALTER TABLE t ADD x int", true},
		{"BEGIN", "DEALLOCATE ALL", true},
		{"BEGIN", "SET search_path = x", true},
		{"BEGIN", "SELECT set_config('role', 'x', true)", true},
		{"BEGIN", "SELECT 1 INTO TEMP t", true},
		{"DROP TABLE t", "SELECT 1", false},
		{"DROP TABLE t", "ROLLBACK", true},
		{"SAVEPOINT a; SET search_path = x", "ROLLBACK TO a", true},
		{"SET LOCAL search_path = x", "COMMIT", true},
	} {
		s := New(nil)
		play(s, c.before)
		s.Ready(false, true)
		before := s.Generation()
		play(s, c.script)
		assert.Equal(t, c.grows, s.Generation() > before, "%s; %s", c.before, c.script)
	}
}

func TestReportedSettingsThatChangeLiteralsAdvanceTheGeneration(t *testing.T) {
	for name, grows := range map[string]bool{
		"IntervalStyle": true, "DateStyle": true, "TimeZone": true, "search_path": true, "standard_conforming_strings": true,
		"application_name": false, "in_hot_standby": false,
	} {
		s := New(nil)
		s.ParameterChanged(name, "off")
		assert.Equal(t, grows, s.Generation() > 0, name)
		assert.Equal(t, name == "standard_conforming_strings", s.BackslashEscapes(), name)
	}
}

func TestDatesAreUnsettledUntilTheChangeIsReported(t *testing.T) {
	s := New(nil)
	assert.Same(t, s.Settings(), s.Starting(sqltext.SettingChange("app.user"), nil))
	assert.NotSame(t, s.Settings(), s.Starting(sqltext.SettingChange("DateStyle"), nil))
	assert.NotSame(t, s.Settings(), s.Starting(0, nil))
	s.Ready(true, true)
	assert.Same(t, s.Settings(), s.Starting(0, nil))
	assert.NotSame(t, s.Settings(), s.Starting(0, []sqltext.TxCommand{{Verb: sqltext.TxEnd}}))
}
