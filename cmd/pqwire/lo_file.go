package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/pqwire/pqwire/internal/interruptible"
)

// writeWhole gives the named file what write writes, or else leaves it as it was.
// isNew says that out is an empty regular file.
func writeWhole(ctx context.Context, name string, write func(out io.Writer, isNew bool) error) (err error) {
	mode := fs.FileMode(0o666)
	old, err := os.Stat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case !old.Mode().IsRegular(): // a device or a pipe must not be replaced
		// Opening a pipe waits for its reader.
		file, err := interruptible.Call(ctx, func() (*os.File, error) { return os.OpenFile(name, os.O_WRONLY, 0) }, nil)
		if err != nil {
			return err
		}
		return errors.Join(write(file, false), file.Close())
	default:
		mode = old.Mode().Perm()
		if name, err = filepath.EvalSymlinks(name); err != nil {
			return err
		}
	}

	// Unlike os.CreateTemp, this leaves a new file's permissions to the umask.
	partial := filepath.Join(filepath.Dir(name), ".pqwire-"+rand.Text())
	file, err := os.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return fmt.Errorf("writing %s: %w", name, err)
	}
	defer func() {
		if err != nil {
			_, _ = file.Close(), os.Remove(partial)
		}
	}()
	if old != nil {
		_ = file.Chmod(mode) // not every file system has permissions
	}
	if err := write(file, true); err != nil {
		return err
	}
	if err := errors.Join(file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(partial, name)
}
