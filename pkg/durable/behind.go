package durable

import (
	"os"

	"golang.org/x/sync/errgroup"
)

// Behind writes to a file and has the disk follow, so that a Commit has little
// left to wait for.
type Behind struct {
	file     *os.File
	unsynced int
	syncs    errgroup.Group
}

// WriteBehind returns a writer to file.
func WriteBehind(file *os.File) *Behind {
	b := &Behind{file: file}
	b.syncs.SetLimit(1)
	return b
}

func (b *Behind) Write(data []byte) (int, error) {
	const stride = 16 << 20
	if b.unsynced += len(data); b.unsynced > stride && b.syncs.TryGo(b.file.Sync) {
		b.unsynced = 0
	}
	return b.file.Write(data)
}

// Wait must come before the Commit: Linux reports a failed write only once.
func (b *Behind) Wait() error { return b.syncs.Wait() }
