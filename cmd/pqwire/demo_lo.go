package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/pqwire/pqwire/fastpath"
	"github.com/pqwire/pqwire/largeobject"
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
