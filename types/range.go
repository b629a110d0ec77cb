package types

import (
	"database/sql/driver"
	"errors"
	"fmt"
)

// Range is a value of any range type. The zero value has no bounds, and so
// holds everything.
type Range[T any] struct {
	Lower, Upper Bound[T]
	// Empty marks the range that holds nothing. Its bounds do not count.
	Empty bool
}

// Bound is one end of a [Range].
type Bound[T any] struct {
	Value T
	Kind  BoundKind
}

// BoundKind says whether a [Bound] has a value, and whether the range holds it.
type BoundKind uint8

// The kinds of bound.
const (
	Unbounded BoundKind = iota
	Inclusive
	Exclusive
)

// Multirange is a value of any multirange type. A nil Multirange is NULL.
type Multirange[T any] []Range[T]

// Value implements [driver.Valuer].
func (r Range[T]) Value() (driver.Value, error) { return valueOf(r) }

// Scan implements [database/sql.Scanner].
func (r *Range[T]) Scan(src any) error { return scan(r, src) }

// Value implements [driver.Valuer].
func (m Multirange[T]) Value() (driver.Value, error) { return valueOf(m) }

// Scan implements [database/sql.Scanner].
func (m *Multirange[T]) Scan(src any) error { return scan(m, src) }

const rangeSpecials = "()[],"

// appendRange writes the brackets around the bounds that next appends.
func appendRange(dst []byte, kinds [2]BoundKind, next func(dst []byte, end int) ([]byte, error)) ([]byte, error) {
	brackets := [2]byte{'(', ')'}
	for end, kind := range kinds {
		if kind > Exclusive {
			return nil, fmt.Errorf("%d is not a BoundKind", kind)
		}
		if kind == Inclusive {
			brackets[end] = "[]"[end]
		}
	}
	for end, before := range [2]byte{brackets[0], ','} {
		if dst = append(dst, before); kinds[end] != Unbounded {
			out, err := next(dst, end)
			if err != nil {
				return nil, err
			}
			dst = quoteTail(out, len(dst), rangeSpecials)
		}
	}
	return append(dst, brackets[1]), nil
}

func (r Range[T]) encodeText(dst []byte, s *Settings, oid OID, depth int) (out []byte, null bool, err error) {
	if r.Empty {
		return append(dst, "empty"...), false, nil
	}
	out, err = appendRange(dst, [2]BoundKind{r.Lower.Kind, r.Upper.Kind}, func(dst []byte, end int) ([]byte, error) {
		out, null, err := s.appendText(dst, s.part(oid, kindRange), [2]T{r.Lower.Value, r.Upper.Value}[end], depth)
		if null {
			return nil, errors.New("a bound cannot be NULL; make it Unbounded")
		}
		return out, err
	})
	return out, false, err
}

func (m Multirange[T]) encodeText(dst []byte, s *Settings, oid OID, depth int) (out []byte, null bool, err error) {
	if m == nil {
		return dst, true, nil
	}
	dst = append(dst, '{')
	for i, r := range m {
		if i > 0 {
			dst = append(dst, ',')
		}
		if dst, _, err = r.encodeText(dst, s, s.part(oid, kindMultirange), depth); err != nil {
			return nil, false, elementError(i, err)
		}
	}
	return append(dst, '}'), false, nil
}

// flatRange is a range taken apart.
type flatRange struct {
	bounds [2]Bound[[]byte]
	empty  bool
	format Format // of the bounds
}

func (c *cursor) flatRange() (r flatRange) {
	if c.skipWord("empty") {
		return flatRange{empty: true}
	}
	opening := c.uint8()
	r.bounds[0].Value = c.field(rangeSpecials)
	c.expect(',')
	r.bounds[1].Value = c.field(rangeSpecials)
	for end, bracket := range [2]byte{opening, c.uint8()} {
		switch bound := &r.bounds[end]; {
		case bracket != "[]"[end] && bracket != "()"[end]:
			c.fail()
		case bound.Value == nil:
		case bracket == "[]"[end]:
			bound.Kind = Inclusive
		default:
			bound.Kind = Exclusive
		}
	}
	return r
}

func parseMultirange(text []byte) (ranges []flatRange, ok bool) {
	c := cursor{rest: text}
	c.expect('{')
	for more := c.peek() != '}'; more; more = c.skip(',') {
		ranges = append(ranges, c.flatRange())
	}
	c.expect('}')
	return ranges, c.complete()
}

func (r *Range[T]) decodeText(s *Settings, oid OID, text []byte, depth int) error {
	c := cursor{rest: text}
	flat := c.flatRange()
	if !c.complete() || !mayBe(oid, kindRange) {
		return errLiteral
	}
	return r.fill(s, s.part(oid, kindRange), flat, depth)
}

func (r *Range[T]) decodeBinary(s *Settings, oid OID, src []byte, depth int) (done bool, err error) {
	if !hasBinaryParts(oid, Binary, kindRange) {
		return false, nil
	}
	flat, ok := splitBinaryRange(src)
	if !ok {
		return true, ErrMalformed
	}
	return true, r.fill(s, catalog[oid].elem, flat, depth)
}

func (r *Range[T]) fill(s *Settings, subtype OID, flat flatRange, depth int) error {
	var bounds [2]Bound[T]
	for end, bound := range flat.bounds {
		if bounds[end].Kind = bound.Kind; bound.Kind != Unbounded {
			if err := s.decodePart(subtype, flat.format, bound.Value, &bounds[end].Value, depth); err != nil {
				return fmt.Errorf("%s bound: %w", [2]string{"lower", "upper"}[end], err)
			}
		}
	}
	*r = Range[T]{Lower: bounds[0], Upper: bounds[1], Empty: flat.empty}
	return nil
}

func (m *Multirange[T]) decodeText(s *Settings, oid OID, text []byte, depth int) error {
	flat, ok := parseMultirange(text)
	if !ok || !mayBe(oid, kindMultirange) {
		return errLiteral
	}
	ranges := make(Multirange[T], len(flat))
	for i := range ranges {
		if err := ranges[i].fill(s, s.part(s.part(oid, kindMultirange), kindRange), flat[i], depth); err != nil {
			return elementError(i, err)
		}
	}
	*m = ranges
	return nil
}

// The flags of a binary range. Those of the upper bound are one bit higher.
const (
	rangeEmpty     = 0x01
	rangeInclusive = 0x02
	rangeUnbounded = 0x08
)

func rangeToBinary(dst []byte, subtype OID, text []byte) ([]byte, error) {
	c := cursor{rest: text}
	r := c.flatRange()
	if !c.complete() {
		return nil, ErrNeedsText
	}
	return r.appendBinary(dst, subtype)
}

func (r flatRange) appendBinary(dst []byte, subtype OID) (out []byte, err error) {
	if r.empty {
		return append(dst, rangeEmpty), nil
	}
	flags := len(dst)
	dst = append(dst, 0)
	for end, bound := range r.bounds {
		if bound.Kind == Unbounded {
			dst[flags] |= rangeUnbounded << end
			continue
		}
		if bound.Kind == Inclusive {
			dst[flags] |= rangeInclusive << end
		}
		if dst, err = appendSized(dst, subtype, bound.Value); err != nil {
			return nil, err
		}
	}
	return dst, nil
}

func multirangeToBinary(dst []byte, rangeType OID, text []byte) ([]byte, error) {
	ranges, ok := parseMultirange(text)
	if !ok {
		return nil, ErrNeedsText
	}
	dst = appendInt32(dst, int32(len(ranges)))
	for _, r := range ranges {
		out, err := r.appendBinary(appendInt32(dst, 0), catalog[rangeType].elem)
		if err != nil {
			return nil, err
		}
		appendInt32(out[:len(dst)], int32(len(out)-len(dst)-4))
		dst = out
	}
	return dst, nil
}

func splitBinaryRange(src []byte) (r flatRange, ok bool) {
	c := cursor{rest: src}
	flags := c.uint8()
	r.format, r.empty = Binary, flags&rangeEmpty != 0
	for end := range r.bounds {
		if r.empty || flags&(rangeUnbounded<<end) != 0 {
			continue
		}
		r.bounds[end] = Bound[[]byte]{Value: c.take(int(c.int32())), Kind: Exclusive}
		if flags&(rangeInclusive<<end) != 0 {
			r.bounds[end].Kind = Inclusive
		}
	}
	return r, c.complete()
}

func (s *Settings) rangeToText(dst []byte, subtype OID, src []byte) ([]byte, error) {
	r, ok := splitBinaryRange(src)
	switch {
	case !ok:
		return nil, ErrMalformed
	case r.empty:
		return append(dst, "empty"...), nil
	}
	return appendRange(dst, [2]BoundKind{r.bounds[0].Kind, r.bounds[1].Kind}, func(dst []byte, end int) ([]byte, error) {
		return s.scalarToText(dst, subtype, r.bounds[end].Value)
	})
}

func (s *Settings) multirangeToText(dst []byte, rangeType OID, src []byte) (out []byte, err error) {
	c := cursor{rest: src}
	count := c.int32()
	dst = append(dst, '{')
	for i := range count {
		if i > 0 {
			dst = append(dst, ',')
		}
		if dst, err = s.rangeToText(dst, catalog[rangeType].elem, c.take(int(c.int32()))); err != nil {
			return nil, err
		}
	}
	if count < 0 || !c.complete() {
		return nil, ErrMalformed
	}
	return append(dst, '}'), nil
}
