package main

import (
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// sortedEntries is how many of a directory's entries are held, and sorted, at a time.
const sortedEntries = 10_000

func isDirectory(name string) bool {
	info, err := os.Stat(name)
	return name != standardStream && err == nil && info.IsDir()
}

// filesOf yields each name, or for a directory the regular files under it. It tells
// warn of all else that it finds there, and follows no link.
func filesOf(names []string, warn func(error)) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		for _, name := range names {
			if isDirectory(name) {
				if !walk(name, warn, yield) {
					return
				}
			} else if !yield(name, nil) {
				return
			}
		}
	}
}

// walk is not filepath.WalkDir, which would hold all the entries of a directory.
func walk(name string, warn func(error), yield func(string, error) bool) (more bool) {
	directory, err := os.Open(name)
	if err != nil {
		return yield("", err)
	}
	defer directory.Close()
	for more = true; more; {
		entries, err := directory.ReadDir(sortedEntries)
		if err == io.EOF {
			return true
		} else if err != nil {
			return yield("", err)
		}
		slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
		for i := 0; i < len(entries) && more; i++ {
			switch path := filepath.Join(name, entries[i].Name()); {
			case entries[i].IsDir():
				more = walk(path, warn, yield)
			case !entries[i].Type().IsRegular():
				warn(fmt.Errorf("passing over %q, which is not a regular file", path))
			case path == standardStream:
				more = yield("."+string(filepath.Separator)+path, nil)
			default:
				more = yield(path, nil)
			}
		}
	}
	return false
}
