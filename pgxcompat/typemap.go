package pgxcompat

import (
	"reflect"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/pqwire/pqwire/types"
)

// typeMaps lends type maps. A pgtype.Map is not safe for concurrent use, and cannot
// belong to a connection as it does in pgx, since callers may share one.
type typeMaps struct {
	extend func(*pgtype.Map) // may be nil
	idle   sync.Pool

	mu     sync.Mutex                          // serialises add
	loaded atomic.Pointer[[]func(*pgtype.Map)] // only grows
}

// A typeMap is a pgtype.Map and what has been worked out from it.
type typeMap struct {
	*pgtype.Map
	preferred types.ResultFormatFunc
	loaded    int // how many of typeMaps.loaded it has
	plans     map[planKey]pgtype.ScanPlan

	// The memory of what bind returns.
	args    []any
	wrapped []argument
}

type planKey struct {
	oid    uint32
	format int16
	target reflect.Type
}

// maxPlans bounds typeMap.plans, as a database can make up types without end.
const maxPlans = 1024

func (t *typeMaps) get() *typeMap {
	m, _ := t.idle.Get().(*typeMap)
	if m == nil {
		m = &typeMap{Map: pgtype.NewMap(), plans: map[planKey]pgtype.ScanPlan{}}
		if m.preferred = m.FormatCodeForOID; t.extend != nil {
			t.extend(m.Map)
		}
		addChecks(m.Map)
		checkMatrices(m.Map)
	}
	if loaded := t.loaded.Load(); loaded != nil && m.loaded < len(*loaded) {
		for _, register := range (*loaded)[m.loaded:] {
			register(m.Map)
		}
		m.loaded = len(*loaded)
		clear(m.plans)
	}
	return m
}

func (t *typeMaps) put(m *typeMap) {
	m.unbind()
	t.idle.Put(m)
}

// add has the functions called for every map, before its next use.
func (t *typeMaps) add(registrations []func(*pgtype.Map)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	var all []func(*pgtype.Map)
	if earlier := t.loaded.Load(); earlier != nil {
		all = append(all, *earlier...)
	}
	all = append(all, registrations...)
	t.loaded.Store(&all)
}

// hasUsersCodec reports whether a codec from outside pgtype converts type oid, or its elements.
func (m *typeMap) hasUsersCodec(oid uint32) bool {
	t, ok := m.TypeForOID(oid)
	if !ok {
		return false
	}
	codec := t.Codec
	switch outer := codec.(type) {
	case *checkedCodec:
		codec = outer.Codec
	case *pgtype.ArrayCodec:
		return m.hasUsersCodec(outer.ElementType.OID)
	}
	goType := reflect.TypeOf(codec)
	if goType.Kind() == reflect.Pointer {
		goType = goType.Elem()
	}
	return goType.PkgPath() != pgtypePath
}

// planScan is PlanScan, done once for each type of target.
func (m *typeMap) planScan(oid uint32, format int16, target any) pgtype.ScanPlan {
	key := planKey{oid, format, reflect.TypeOf(target)}
	plan := m.plans[key]
	if plan != nil {
		return plan
	}
	plan = m.PlanScan(oid, format, target)
	// The plan for a nil pointer, or for what an interface holds now, is not that of its type.
	if v := reflect.ValueOf(target); v.Kind() == reflect.Pointer && !v.IsNil() && v.Elem().Kind() != reflect.Interface {
		if len(m.plans) >= maxPlans {
			clear(m.plans)
		}
		m.plans[key] = plan
	}
	return plan
}
