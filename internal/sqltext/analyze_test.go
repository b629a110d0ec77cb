package sqltext

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestQuotesAndCommentsHideWhatIsInThem(t *testing.T) {
	for _, hidden := range []string{
		`';$9'`, `''';$9'`, `E'\';$9'`, `";$9"""`, `$$;$9$$`, `$a$ $$;$9 $a$`, "-- ;$9\n", `/* /* */ ;$9 */`,
		`a$9`, `'\'`, "E'a' -- goes on\n'\\';$9'", `name'\'`,
	} {
		info := Analyze("SELECT "+hidden+", $2;;", false)
		assert.Equal(t, Info{Kind: Plannable, Statements: 1, Params: 2}, info, hidden)
	}
	assert.Equal(t, 1, Analyze(`SELECT '\';$9'`, true).Statements)
	assert.Equal(t, 2, Analyze(`SELECT '\';$9'`, false).Statements)
}

func TestAnalyze(t *testing.T) {
	for sql, want := range map[string]Info{
		" ; ":                                 {},
		"IDENTIFY_SYSTEM":                     {Statements: 1},
		"(select 1)":                          {Kind: Plannable, Statements: 1},
		"Show all":                            {Kind: Setting, Statements: 1},
		"CALL p($1)":                          {Kind: Call, Statements: 1, Params: 1},
		"CREATE RULE r DO (a; b)":             {Kind: Utility, Statements: 1},
		"select 1; COPY t (a) FROM STDOUT":    {Kind: Plannable, Statements: 2, CopyIn: true},
		"copy (select from stdin) to stdout":  {Kind: Utility, Statements: 1, CopyOut: true},
		"COPY t FROM 'stdin'":                 {Kind: Utility, Statements: 1},
		"SELECT * FROM stdin":                 {Kind: Plannable, Statements: 1},
		`SET "extra_float_digits" = 0`:        {Kind: Setting, Statements: 1, ChangesSettings: true, NamesFloatDigits: true},
		"SELECT pg_catalog.set_config($1)":    {Kind: Plannable, Statements: 1, Params: 1, ChangesSettings: true, MovesNames: true},
		"SELECT set_config('a.role', 'role')": {Kind: Plannable, Statements: 1, ChangesSettings: true},
		"SET LOCAL ROLE NONE":                 {Kind: Setting, Statements: 1, ChangesSettings: true, MovesNames: true},
		"INSERT INTO t SELECT 1 AS role":      {Kind: Plannable, Statements: 1},
		"RESET a; SELECT 1":                   {Kind: Setting, Statements: 2, ChangesSettings: true, RevertsSettings: true},
		"SELECT date 'Today', 'snow', now()":  {Kind: Plannable, Statements: 1, ReadsClock: true},
		"SELECT 'known', 'nowhere', now(), 1": {Kind: Plannable, Statements: 1},
	} {
		assert.Equal(t, want, Analyze(sql, false), sql)
	}
}

func TestSessionStateIsSeenHoweverItIsSpelt(t *testing.T) {
	for sql, want := range map[string]bool{
		`SELECT "set_config"('a.b', 'c', false)`:                       true,
		`SELECT "pg_catalog"."pg_advisory_lock"(1)`:                    true,
		`SELECT PG_TRY_ADVISORY_LOCK(1)`:                               true,
		`SELECT "currval"('s')`:                                        true,
		`TABLE "pg_temp".t`:                                            true,
		`TABLE pg_temp_3.t`:                                            true,
		`SELECT 1 INTO TEMP t`:                                         true,
		`UPDATE ONLY pg_catalog."pg_settings" SET setting = '1'`:       true,
		`UPDATE t SET a = (SELECT count(*) FROM pg_settings)`:          false,
		`SELECT "pg_advisory_xact_lock"(1), "", temp FROM pg_settings`: false,
	} {
		info := Analyze(sql, false)
		assert.Equal(t, want, info.ChangesSettings || info.UsesSession, sql)
	}
}

func TestTransactionCommandsAreListedInOrder(t *testing.T) {
	info := Analyze(`BEGIN; SAVEPOINT A; RELEASE savepoint; ROLLBACK WORK TO SAVEPOINT "a""B"; ABORT AND CHAIN; END`, false)
	assert.Equal(t, []TxCommand{{TxSavepoint, "a"}, {TxRelease, "savepoint"}, {TxRollbackTo, `a"B`}, {}, {}}, info.TxCommands)
}

func FuzzAnalyze(f *testing.F) {
	f.Add(`SELECT E'\'', $a$;$a$, "x" /* $1 */; ROLLBACK TO "`, true)
	f.Fuzz(func(t *testing.T, text string, escapes bool) {
		Analyze(text, escapes)
		info := Analyze("SELECT "+QuoteLiteral(text)+", "+QuoteIdentifier(text)+", $1", escapes)
		require.Equal(t, []int{1, 1}, []int{info.Statements, info.Params})
	})
}
