package conntest_test

import (
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"math"
	"math/big"
	"net/netip"
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/conn/conntest"
	"github.com/pqwire/pqwire/types"
)

type point struct {
	X    int
	Name string `json:"-"`
}

type shout string

func (s shout) Value() (driver.Value, error) { return string(s) + "!", nil }

var errBroken = errors.New("broken")

type broken struct{}

func (broken) Value() (driver.Value, error) { return nil, errBroken }

func TestAValueScansBackIntoItsOwnType(t *testing.T) {
	seven, day := 7, time.Date(2024, 2, 29, 1, 2, 3, 4000, time.UTC)
	price, err := types.ParseNumeric("1.50")
	require.NoError(t, err)
	for _, value := range []any{
		-7, int8(1), uint64(math.MaxUint64), 0.1, float32(0.1), true, "", `a\b`, []byte{}, []byte{0, 255}, day, time.Hour,
		[16]byte{1}, netip.MustParseAddr("::1"), netip.MustParsePrefix("10.0.0.0/8"), big.NewInt(5), price,
		types.Interval{Months: 1}, types.TimeOfDay(time.Hour), types.Timestamp{Infinity: 1},
		types.Array[int]{Elements: []int{1}, Dims: []types.Dimension{{Len: 1, Lower: 0}}},
		types.Range[int]{Lower: types.Bound[int]{Value: 1, Kind: types.Inclusive}},
		json.RawMessage(`{"a": 1}`), map[string]int{"a": 1}, []map[string]int{{"a": 1}}, []any{1.0, "a"},
		[]int{}, []int(nil), []string{"a b", "NULL"}, [][]int{{1}, {2}}, []*int{nil, &seven}, []*int{nil}, []time.Time{day}, [][]byte{{0}},
		&seven, (*int)(nil), sql.NullString{}, sql.NullInt64{Int64: 1, Valid: true}, sql.Null[time.Duration]{V: 1000, Valid: true},
		point{1, "a b"}, &point{}, []point{}, []point{{1, `"`}}, struct{ Points []point }{[]point{{1, "a"}}},
	} {
		dest := reflect.New(reflect.TypeOf(value))
		if assert.NoError(t, conntest.Row(value).Scan(dest.Interface()), "%#v", value) {
			assert.Equal(t, value, dest.Elem().Interface())
		}
	}
}

func TestScanningFollowsTheRealRules(t *testing.T) {
	var text string
	require.NoError(t, conntest.Row(shout("a")).Scan(&text))
	assert.Equal(t, "a!", text)
	require.NoError(t, conntest.Row([]bool{true}).Scan(&text))
	assert.Equal(t, "{t}", text)

	assert.EqualError(t, conntest.Row(300).Scan(new(int8)), `column 1 ("?column?"): cannot scan int8 into *int8: the value is out of range`)
	assert.ErrorContains(t, conntest.Row(nil).Scan(&text), "the value is NULL")
	assert.ErrorContains(t, conntest.Row(1, 2).Scan(&text), "2 columns")
	row := conntest.Row(1)
	require.NoError(t, row.Scan(nil))
	assert.ErrorContains(t, row.Scan(nil), "scanned already")

	_, err := conn.Collect[point](conntest.Rows([]string{"x", "y"}, []any{1, 2}), nil)
	assert.ErrorContains(t, err, `no field for column "y"`)
	_, err = conn.Collect[point](conn.Strict(conntest.Rows([]string{"x"}), nil))
	assert.ErrorContains(t, err, "no column fills Name")
}

func TestRowsAreReadAsAQuerysAre(t *testing.T) {
	rows := conntest.Rows([]string{"x", "name"}, []any{nil, "a"}, []any{2, "b"})
	assert.Equal(t, types.Int8OID, rows.Columns()[0].TypeOID)
	assert.ErrorContains(t, rows.Scan(nil, nil), "call Next first")
	all, err := conn.Collect[conn.Map](rows, nil)
	require.NoError(t, err)
	assert.Equal(t, []conn.Map{{"x": nil, "name": "a"}, {"x": int64(2), "name": "b"}}, all)
	assert.EqualValues(t, 2, rows.CommandTag().RowsAffected())
	assert.False(t, rows.Next() || rows.NextResultSet())

	_, err = conn.One[int](conntest.Rows([]string{"n"}), nil)
	assert.ErrorIs(t, err, conn.ErrNoRows)
}

func TestFailuresComeWhereARealOneWould(t *testing.T) {
	assert.ErrorIs(t, conntest.FailingRow(errBroken).Scan(), errBroken)
	assert.ErrorIs(t, conntest.FailingRow(nil).Scan(), conn.ErrNoRows)
	assert.ErrorIs(t, conntest.FailingRows(errBroken, nil).Err(), errBroken)
	_, err := conn.Collect[point](conn.Strict(conntest.FailingRows(errBroken, nil), nil))
	assert.ErrorIs(t, err, errBroken)

	rows := conntest.FailingRows(errBroken, []string{"n"}, []any{1})
	require.True(t, rows.Next())
	require.NoError(t, rows.Err())
	require.False(t, rows.Next())
	assert.ErrorIs(t, rows.Err(), errBroken)
	assert.ErrorIs(t, conntest.FailingRows(errBroken, []string{"n"}, []any{1}).Close(), errBroken)
}

func TestValuesThatNoServerCouldSendAreReported(t *testing.T) {
	type list []list
	loop := list{nil}
	loop[0] = loop
	for want, rows := range map[string][][]any{
		"row 2 has 2 values, but there are 1 columns":                 {{1}, {1, 2}},
		`column 1 ("v"): row 2 has a string and an earlier one a int`: {{1}, {"a"}},
		"row 1: cannot encode chan int":                               {{make(chan int)}},
		"row 1: broken":                                               {{broken{}}},
		"zero byte":                                                   {{"\x00"}},
		"same length":                                                 {{[][]int{{1}, {}}}},
		"6 dimensions":                                                {{loop}},
	} {
		_, err := conn.Collect[any](conntest.Rows([]string{"v"}, rows...), nil)
		assert.ErrorContains(t, err, want)
	}
}
