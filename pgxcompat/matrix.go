package pgxcompat

import (
	"fmt"
	"reflect"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/pqwire/pqwire/types"
)

// pgtype plans for a slice of slices by looking at one value, and keeps that plan for the
// Go type, and even for other types. So what it does depends on what it has seen before.

const errRagged = inexactError("the inner slices differ in length, and an array has to be rectangular: pad them, or use jsonb")

// checkMatrices has m look at each value for being ragged, not just at the first.
func checkMatrices(m *pgtype.Map) {
	original := reflect.ValueOf(pgtype.TryWrapMultiDimSliceEncodePlan).Pointer()
	for i, try := range m.TryWrapEncodePlanFuncs {
		if reflect.ValueOf(try).Pointer() == original {
			m.TryWrapEncodePlanFuncs[i] = tryMatrix
		}
	}
}

func tryMatrix(value any) (pgtype.WrappedEncodePlanNextSetter, any, bool) {
	plan, next, ok := pgtype.TryWrapMultiDimSliceEncodePlan(value)
	return matrixPlan{plan}, next, ok
}

type matrixPlan struct {
	pgtype.WrappedEncodePlanNextSetter
}

func (p matrixPlan) Encode(value any, buf []byte) ([]byte, error) {
	if !isRectangular(reflect.ValueOf(value)) {
		return nil, errRagged
	}
	return p.WrappedEncodePlanNextSetter.Encode(value, buf)
}

// isRectangular reports whether all the slices at each depth of v have one length.
func isRectangular(v reflect.Value) bool {
	for level := []reflect.Value{v}; len(level) > 0 && level[0].Type().Elem().Kind() == reflect.Slice; {
		var next []reflect.Value
		for _, outer := range level {
			for i := range outer.Len() {
				if next = append(next, outer.Index(i)); outer.Index(i).Len() != next[0].Len() {
					return false
				}
			}
		}
		level = next
	}
	return true
}

// asMatrix returns value as an array of several dimensions, if it is a slice of slices
// that cannot be the elements of type oid. That is what a new map makes of it.
func (m *typeMap) asMatrix(oid types.OID, format types.Format, value any) (any, error) {
	t := reflect.TypeOf(value)
	if t == nil || t.Kind() != reflect.Slice || t.Elem().Kind() != reflect.Slice || t.NumMethod() > 0 || reflect.ValueOf(value).IsNil() {
		return value, nil
	}
	found, ok := m.TypeForOID(oid)
	if !ok {
		return value, nil
	}
	array, ok := found.Codec.(*pgtype.ArrayCodec)
	if !ok || m.PlanEncode(array.ElementType.OID, format, reflect.Zero(t.Elem()).Interface()) != nil {
		return value, nil
	}
	_, matrix, ok := pgtype.TryWrapMultiDimSliceEncodePlan(value)
	if !ok || !isRectangular(reflect.ValueOf(value)) {
		return nil, fmt.Errorf("cannot encode %T: %w", value, errRagged)
	}
	return matrix, nil
}
