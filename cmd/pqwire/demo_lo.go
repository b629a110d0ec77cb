package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/pqwire/pqwire/fastpath"
	"github.com/pqwire/pqwire/largeobject"
	"github.com/pqwire/pqwire/types"
)

func (t *tour) fastpath(ctx context.Context) (string, error) {
	gcd := fastpath.BySignature("gcd(int, int)")
	calls, divisors := make([]fastpath.Call, 1000), make([]int, 1000)
	for i := range calls {
		calls[i] = fastpath.Call{Func: gcd, Args: []any{i + 1, 1000}, Dest: &divisors[i]}
	}
	if err := fastpath.DoAll(ctx, t.c, calls); err != nil {
		return "", err
	}
	coprime := 0
	for _, divisor := range divisors {
		if divisor == 1 {
			coprime++
		}
	}
	return fmt.Sprintf("%d calls of %v found %d numbers coprime to 1000", len(calls), gcd, coprime), nil
}

func (t *tour) largeObject(ctx context.Context) (string, error) {
	tx, err := t.c.Begin(ctx)
	if err != nil {
		return "", err
	}
	defer tx.Rollback(ctx)
	data := bytes.Repeat([]byte("pqwire, "), 1<<20)
	oid, err := largeobject.Import(ctx, t.c, bytes.NewReader(data))
	if err != nil {
		return "", err
	}
	var back bytes.Buffer
	if _, err := largeobject.Export(ctx, t.c, oid, &back); err != nil {
		return "", err
	}
	if !bytes.Equal(data, back.Bytes()) {
		return "", errors.New("the object came back changed")
	}
	return fmt.Sprintf("%d MiB went in and came back the same", back.Len()>>20), nil
}

func (t *tour) manyObjects(ctx context.Context) (string, error) {
	tx, err := t.c.Begin(ctx)
	if err != nil {
		return "", err
	}
	defer tx.Rollback(ctx)
	letter := func(i int) string { return fmt.Sprint("letter number ", i) }
	letters := func(yield func(largeobject.Source, error) bool) {
		for i := range 2000 {
			if !yield(largeobject.Source{Reader: strings.NewReader(letter(i))}, nil) {
				return
			}
		}
	}
	var oids []types.OID
	for object, err := range largeobject.ImportAll(ctx, t.c, letters) {
		if err != nil {
			return "", err
		}
		oids = append(oids, object.OID)
	}
	same := 0
	for content, err := range largeobject.ExportAll(ctx, t.c, slices.Values(oids)) {
		if err != nil {
			return "", err
		}
		back, err := io.ReadAll(content)
		if err != nil {
			return "", err
		}
		if string(back) != letter(same) {
			return "", fmt.Errorf("object %d came back changed", content.OID)
		}
		same++
	}
	return fmt.Sprintf("%d objects went in by the set and came back the same", same), nil
}
