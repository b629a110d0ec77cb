package main

import (
	"bytes"
	"errors"
	"fmt"
)

// An expected is a writer that takes only the given bytes.
type expected struct{ rest []byte }

func (e *expected) Write(p []byte) (int, error) {
	var ok bool
	if e.rest, ok = bytes.CutPrefix(e.rest, p); !ok {
		return 0, errors.New("wrong result: the bytes differ")
	}
	return len(p), nil
}

// check returns err, or else an error if some bytes never came.
func (e *expected) check(err error) error {
	if err == nil && len(e.rest) > 0 {
		return fmt.Errorf("wrong result: %d bytes are missing", len(e.rest))
	}
	return err
}
