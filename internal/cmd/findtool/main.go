// Command findtool prints where a tool is installed, so that scripts search
// exactly as the tests do.
//
//	findtool postgres [major version]   the server's bin folder
//	findtool h2                         H2's jar file
//	findtool PROGRAM                    the path of another program
package main

import (
	"errors"
	"fmt"
	"os"
	"strconv"

	"github.com/pqwire/pqwire/internal/testing/cluster"
)

func main() {
	path, err := find(os.Args[1:])
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Println(path)
}

func find(args []string) (string, error) {
	switch {
	case len(args) == 1 && args[0] == "postgres":
		install, err := cluster.Find()
		return install.BinDir, err
	case len(args) == 1 && args[0] == "h2":
		return cluster.FindH2()
	case len(args) == 1:
		return cluster.FindProgram(args[0])
	case len(args) == 2 && args[0] == "postgres":
		if major, err := strconv.Atoi(args[1]); err == nil {
			install, err := cluster.FindVersion(major)
			return install.BinDir, err
		}
	}
	return "", errors.New("usage: findtool postgres [major version] | findtool h2 | findtool PROGRAM")
}
