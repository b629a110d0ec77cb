package sqltext

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestEffectsAreReadFromTokens(t *testing.T) {
	for sql, want := range map[string]Effects{
		"insert into t values ('returning') -- returning": {},
		"; /* a /* b */ */ DELETE FROM t RETURNING*":      {MayReturnRows: true},
		"(select 1)":              {MayReturnRows: true},
		"fetch all c":             {MayReturnRows: true},
		"call p()":                {MayReturnRows: true, MayRedefine: true},
		"alter table t add c int": {MayRedefine: true},
		"Start transaction":       {ControlsTx: true},
		"rollback to s":           {ControlsTx: true},
		"prepare transaction 'x'": {ControlsTx: true},
		"prepare p as select 1":   {},
		"set a.b = 1":             {},
		"":                        {},
	} {
		info := Analyze(sql, false)
		assert.Equal(t, want, ReadEffects(sql, &info, false), sql)
	}
}
