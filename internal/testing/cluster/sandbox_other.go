//go:build !unix

package cluster

import (
	"errors"
	"syscall"
)

func serverAccount() (*account, error) {
	return nil, errors.New("throwaway servers need a Unix system: on Windows, run the tests under WSL")
}

func processAttributes(int, *account) *syscall.SysProcAttr { return nil }
