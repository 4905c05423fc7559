package server

import (
	"io/fs"
	"os"
	"sync"
	"sync/atomic"
)

// watched is a value that is loaded again whenever its file changes.
type watched[T any] struct {
	path    string
	load    func() (T, error)
	loading sync.Mutex
	current atomic.Pointer[loaded[T]]
}

type loaded[T any] struct {
	// from is nil if there was no file.
	from  fs.FileInfo
	value T
}

func watch[T any](path string, load func() (T, error)) *watched[T] {
	return &watched[T]{path: path, load: load}
}

func (w *watched[T]) get() (T, error) {
	info, _ := os.Stat(w.path)
	if current := w.current.Load(); current.isFrom(info) {
		return current.value, nil
	}
	w.loading.Lock()
	defer w.loading.Unlock()
	if current := w.current.Load(); current.isFrom(info) {
		return current.value, nil
	}
	value, err := w.load()
	if err == nil {
		w.current.Store(&loaded[T]{info, value})
	}
	return value, err
}

func (l *loaded[T]) isFrom(info fs.FileInfo) bool {
	if l == nil || l.from == nil || info == nil {
		return l != nil && l.from == nil && info == nil
	}
	return os.SameFile(l.from, info) && l.from.Size() == info.Size() && l.from.ModTime().Equal(info.ModTime())
}
