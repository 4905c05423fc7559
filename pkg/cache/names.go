package cache

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/builder/builder/pkg/durable"
	"github.com/builder/builder/pkg/lockfile"
)

const (
	namesFile = "builder-cache.json"
	// formatVersion is that of the whole cache.
	formatVersion = 1
)

type names struct {
	Version int `json:"version"`
	lockfile.Pins
}

// Names returns what each name was last pulled as, for builds with neither a
// lock nor a network.
func (c *Cache) Names() (lockfile.Pins, error) {
	stored := names{Pins: lockfile.NewPins()}
	err := durable.ReadJSON(filepath.Join(c.dir, namesFile), formatVersion, &stored)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return stored.Pins, err
}

// Record notes pins whose content is in the cache.
func (c *Cache) Record(ctx context.Context, pins lockfile.Pins) error {
	unlock, err := durable.Lock(ctx, filepath.Join(c.dir, staging, "names.flock"), nil)
	if err != nil {
		return err
	}
	defer unlock()
	known, err := c.Names()
	if err != nil {
		return err
	}
	known.Add(pins)
	return durable.WriteJSON(filepath.Join(c.dir, namesFile), names{formatVersion, known}, 0o644)
}
