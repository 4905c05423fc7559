// Package durable writes files so that a kill or a power cut leaves either the
// old content or the new.
package durable

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
)

// WriteFile replaces path with data, making its folders. Folders made for a
// private file are private too.
func WriteFile(path string, data []byte, mode fs.FileMode) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, mode|(mode&0o444)>>2); err != nil {
		return err
	}
	// A kill must not strand a secret under a name that .gitignore does not know.
	staged := path + ".tmp"
	if err := os.Remove(staged); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	file, err := os.OpenFile(staged, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	defer Discard(file)
	if _, err := file.Write(data); err != nil {
		return err
	}
	return Commit(file, path)
}

// Symlink replaces path with a link to target.
func Symlink(target, path string) error { return renameio.Symlink(target, path) }

// Commit gives a fully written file its final name, and closes it.
func Commit(staged *os.File, path string) error {
	if err := errors.Join(staged.Sync(), staged.Close()); err != nil {
		return err
	}
	if err := os.Rename(staged.Name(), path); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// Discard removes a staged file unless it was committed. Call it under the
// lock that guards the staged name.
func Discard(staged *os.File) {
	_ = staged.Close()
	_ = os.Remove(staged.Name())
}

// Lock holds path against other processes and goroutines until unlock is
// called or the process dies. It calls waiting, if not nil, before it blocks.
func Lock(ctx context.Context, path string, waiting func()) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	lock := flock.New(path)
	held, err := lock.TryLock()
	if err == nil && !held {
		if waiting != nil {
			waiting()
		}
		_, err = lock.TryLockContext(ctx, 5*time.Millisecond)
	}
	if err != nil {
		return nil, fmt.Errorf("lock %s: %w", path, err)
	}
	return func() { _ = lock.Unlock() }, nil
}
