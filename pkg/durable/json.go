package durable

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
)

// ReadJSON reads a stored format that has a top-level "version" of at most
// newest. A missing file is reported as fs.ErrNotExist.
func ReadJSON[T any](path string, newest int, into *T) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	var header struct {
		Version int `json:"version"`
	}
	if err := json.Unmarshal(data, &header); err != nil {
		return damaged(path, err)
	}
	if header.Version > newest {
		return fmt.Errorf("%s has format version %d, and this builder reads up to %d; use a newer builder", path, header.Version, newest)
	}
	if header.Version < 1 {
		return damaged(path, fmt.Errorf("it has no format version"))
	}
	if err := json.Unmarshal(data, into); err != nil {
		return damaged(path, err)
	}
	return nil
}

func damaged(path string, cause error) error {
	return fmt.Errorf("%s is damaged (%w); restore it from git or a backup", path, cause)
}

// WriteJSON stores value, and leaves the file alone if it holds that already.
func WriteJSON[T any](path string, value T, mode fs.FileMode) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	data = append(data, '\n')
	if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, data) {
		return nil
	}
	return WriteFile(path, data, mode)
}
