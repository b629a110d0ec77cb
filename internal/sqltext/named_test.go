package sqltext

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestNumberReplacesNames(t *testing.T) {
	for sql, want := range map[string]string{
		"@a, @b_2, @a, @A, @é":         "$1, $2, $1, $3, $4",
		"x=@a AND y>@b::int AND @a<>z": "x=$1 AND y>$2::int AND $1<>z",
		"a @>@b AND a<@@b AND v@@@q":   "a @>$1 AND a<@$1 AND v@@$2",
		"j->@k, 1<<@n, a[@i:@j], (@k)": "j->$1, 1<<$2, a[$3:$4], ($1)",
		"LIMIT@n":                      "LIMIT $1",
		"@e'x', @a\r\n":                "$1'x', $2\r\n",
	} {
		assert.Equal(t, want, Number(sql, false).SQL, sql)
	}
	assert.Equal(t, &Named{SQL: "$1 $2 $1 $7", Names: []string{"b", "a"}, Numbered: true}, Number("@b @a @b $7", false))
}

func TestNumberLeavesTheRestAlone(t *testing.T) {
	for _, kept := range []string{
		`'@x'`, `'''@x'`, `E'\'@x'`, `"@x"`, `$$@x $1$$`, `$q$ $$ @x $q$`, "-- @x\n", `/* /* */ @x */`, `'\'`,
		"a@>b", "a<@b", "a@@b", "a^@b", "@-@b", "a@?b", "@ x", "@1", "@(x)",
	} {
		assert.Equal(t, &Named{SQL: kept + " $1", Names: []string{"a"}}, Number(kept+" @a", false), kept)
	}
	assert.Equal(t, `'\' @x' $1`, Number(`'\' @x' @a`, true).SQL)
}
