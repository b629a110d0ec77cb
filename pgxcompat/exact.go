package pgxcompat

import (
	"fmt"
	"math"
	"net/netip"
	"reflect"
	"time"

	"github.com/jackc/pgx/v5/pgtype"
)

// pgtype stores another value for a few arguments, and says nothing. The checks here
// sit in front of its codecs, so they also see the parts of arrays, ranges and composites.

// An inexactError refuses a value in both formats.
type inexactError string

func (e inexactError) Error() string { return string(e) }

const (
	errFraction   = inexactError("the value is not a whole number that an int64 holds: round it first")
	errFloat4     = inexactError("the value is out of range for real: use double precision")
	errTimeRange  = inexactError("the time is outside the server's range of years")
	errUUIDLength = inexactError("a uuid has 16 bytes: pass its text as a string")
	errZone       = inexactError("inet has no place for the address's zone: drop it with WithZone")
	errDimensions = inexactError("the array's Dims do not count its Elements")
	errNegative   = inexactError(`a "char" cannot be negative`)
)

// A check returns the test for values of this one's Go type, or nil if they need none.
type check func(value any) func(any) error

var checks = map[uint32]check{
	pgtype.Int2OID: wholeNumber, pgtype.Int4OID: wholeNumber, pgtype.Int8OID: wholeNumber,
	pgtype.OIDOID: wholeNumber, pgtype.XIDOID: wholeNumber, pgtype.CIDOID: wholeNumber, pgtype.XID8OID: wholeNumber,
	pgtype.Float4OID: when(func(v pgtype.Float64Valuer) error {
		f, _ := v.Float64Value() // the codec reports its errors
		return checkFloat4(f.Float64)
	}),
	pgtype.TimestamptzOID: when(func(v pgtype.TimestamptzValuer) error {
		t, _ := v.TimestamptzValue()
		return checkYear(t.Time, lastTimestampYear)
	}),
	pgtype.TimestampOID: when(func(v pgtype.TimestampValuer) error {
		t, _ := v.TimestampValue()
		return checkYear(t.Time, lastTimestampYear)
	}),
	pgtype.DateOID: when(func(v pgtype.DateValuer) error {
		t, _ := v.DateValue()
		return checkYear(t.Time, lastDateYear)
	}),
	pgtype.UUIDOID:  sixteenBytes,
	pgtype.InetOID:  noZone,
	pgtype.CIDROID:  noZone,
	pgtype.QCharOID: when(func(r rune) error { return errorIf(r < 0, errNegative) }),
}

// addChecks wraps the codecs that m has now.
func addChecks(m *pgtype.Map) {
	for oid, check := range checks {
		if t, ok := m.TypeForOID(oid); ok {
			m.RegisterType(&pgtype.Type{Name: t.Name, OID: oid, Codec: &checkedCodec{t.Codec, check}})
		}
	}
}

type checkedCodec struct {
	pgtype.Codec
	check check
}

func (c *checkedCodec) PlanEncode(m *pgtype.Map, oid uint32, format int16, value any) pgtype.EncodePlan {
	plan := c.Codec.PlanEncode(m, oid, format, value)
	if plan == nil {
		return nil
	}
	if test := c.check(value); test != nil {
		return &checkedPlan{plan, test}
	}
	return plan
}

type checkedPlan struct {
	plan pgtype.EncodePlan
	test func(any) error
}

func (p *checkedPlan) Encode(value any, buf []byte) ([]byte, error) {
	if err := p.test(value); err != nil {
		return nil, err
	}
	return p.plan.Encode(value, buf)
}

// when checks the values that are a T.
func when[T any](test func(T) error) check {
	return func(value any) func(any) error {
		if _, ok := value.(T); !ok {
			return nil
		}
		return func(value any) error { return test(value.(T)) }
	}
}

func errorIf(wrong bool, err error) error {
	if wrong {
		return err
	}
	return nil
}

func wholeNumber(value any) func(any) error {
	switch value.(type) {
	case pgtype.Float4, pgtype.Float8, *pgtype.Float4, *pgtype.Float8:
	default:
		if !reflect.ValueOf(value).CanFloat() {
			return nil
		}
	}
	return when(func(v pgtype.Float64Valuer) error {
		f, _ := v.Float64Value()
		return errorIf(f.Valid && (f.Float64 != math.Trunc(f.Float64) || f.Float64 >= 1<<63 || f.Float64 < -(1<<63)), errFraction)
	})(value)
}

func checkFloat4(f float64) error {
	narrow := float64(float32(f))
	return errorIf(narrow != f && (narrow == 0 || math.IsInf(narrow, 0)), errFloat4)
}

const firstYear, lastTimestampYear, lastDateYear = -4713, 294276, 5874897

// checkYear leaves the very ends of the range to the server, which pgtype can still encode.
func checkYear(t time.Time, last int) error {
	year := t.Year()
	return errorIf(year < firstYear-1 || year > last+1, errTimeRange)
}

// checkArray is for a whole argument, as there is no one codec for arrays.
func checkArray(value any) error {
	array, ok := value.(pgtype.ArrayGetter)
	if !ok {
		return nil
	}
	v := reflect.Indirect(reflect.ValueOf(value))
	if v.Kind() != reflect.Struct || v.Type().PkgPath() != pgtypePath || !v.FieldByName("Valid").Bool() {
		return nil
	}
	count := min(len(array.Dimensions()), 1)
	for _, dimension := range array.Dimensions() {
		count *= int(dimension.Length)
	}
	if count != v.FieldByName("Elements").Len() {
		return fmt.Errorf("cannot encode %T: %w", value, errDimensions)
	}
	return nil
}

func sixteenBytes(value any) func(any) error {
	if t := reflect.TypeOf(value); t.Kind() != reflect.Slice || t.PkgPath() != pgtypePath {
		return nil
	}
	return func(value any) error {
		v := reflect.ValueOf(value)
		return errorIf(!v.IsNil() && v.Len() != 16, errUUIDLength)
	}
}

func noZone(value any) func(any) error {
	addr := reflect.TypeFor[netip.Addr]()
	if !reflect.TypeOf(value).ConvertibleTo(addr) {
		return nil
	}
	return func(value any) error {
		return errorIf(reflect.ValueOf(value).Convert(addr).Interface().(netip.Addr).Zone() != "", errZone)
	}
}
