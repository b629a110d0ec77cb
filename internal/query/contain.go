package query

import (
	"fmt"
	"runtime/debug"
)

// Contain turns a panic of f into an error. It is for work that calls the
// application's code on a goroutine of a pool's, where no caller could recover.
func Contain(f func() error) (err error) {
	defer func() {
		if v := recover(); v != nil {
			err = fmt.Errorf("panic: %v\n%s", v, debug.Stack())
		}
	}()
	return f()
}
