// Package memo lets the parts of a run share work that has a name.
package memo

import "sync"

// Map remembers each key's result. Its zero value is ready, and safe for
// concurrent use.
type Map[T any] struct{ results sync.Map }

// Do returns the key's result. Only the first caller's work runs; the others
// wait for it, and share its failure too.
func (m *Map[T]) Do(key string, work func() (T, error)) (T, error) {
	once, _ := m.results.LoadOrStore(key, sync.OnceValues(work))
	return once.(func() (T, error))()
}

// Set records a result that was reached in another way.
func (m *Map[T]) Set(key string, value T) {
	m.results.Store(key, func() (T, error) { return value, nil })
}

// Forget makes the next Do run its work.
func (m *Map[T]) Forget(key string) { m.results.Delete(key) }
