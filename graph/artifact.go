package graph

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Output is a large file that a recipe wrote.
type Output struct {
	Path   string `json:"path"` // relative to the graph's root
	SHA256 string `json:"sha256"`
}

// Recipe describes an expensive asset. Its inputs and its T are kept in the
// state, so neither may hold a secret.
type Recipe[T any] struct {
	// Inputs names and fingerprints all that the outputs depend on, the version
	// of their format included.
	Inputs func() map[string]string
	// Needs are parents that are built only when this asset must be.
	Needs []Asset
	Build func(context.Context) (T, []Output, error)
}

// Artifact adds an asset that is rebuilt only when its inputs change or its
// outputs are no longer intact.
func Artifact[T any](g *Graph, name string, recipe Recipe[T], parents ...Asset) Handle[T] {
	load := func(context.Context) (value T, err error) {
		record, known := g.artifact(name)
		if !known {
			return value, notBuilt
		}
		if changed := changedKeys(record.Inputs, recipe.Inputs()); len(changed) > 0 {
			return value, Stale("changed: " + Abridge(changed))
		}
		for i := range record.Outputs {
			if err := g.checkOutput(&record.Outputs[i]); err != nil {
				return value, err
			}
		}
		err = json.Unmarshal(record.Value, &value)
		return value, err
	}
	build := func(ctx context.Context) (T, error) {
		value, outputs, err := recipe.Build(ctx)
		if err != nil {
			return value, err
		}
		encoded, err := json.Marshal(value)
		if err != nil {
			return value, err
		}
		return value, g.recordArtifact(name, artifactRecord{Inputs: recipe.Inputs(), Value: encoded}, outputs)
	}
	handle := Stored(g, name, Store[T]{Load: load, Make: build, Needs: recipe.Needs}, parents...)
	handle.node.absent = func() bool {
		_, known := g.artifact(name)
		return !known
	}
	return handle
}

func (g *Graph) artifact(name string) (artifactRecord, bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	record, known := g.state.Artifacts[name]
	return record, known
}

func (g *Graph) recordArtifact(name string, record artifactRecord, outputs []Output) error {
	for _, output := range outputs {
		info, err := os.Stat(filepath.Join(g.root, output.Path))
		if err != nil {
			return err
		}
		record.Outputs = append(record.Outputs, outputRecord{output, info.Size(), info.ModTime().UnixNano()})
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.state.Artifacts[name] = record
	return nil
}

// checkOutput reads the file only if it was touched, as copying the folder does.
func (g *Graph) checkOutput(record *outputRecord) error {
	file, err := os.Open(filepath.Join(g.root, record.Path))
	if errors.Is(err, fs.ErrNotExist) {
		return Stale(record.Path + " is missing")
	} else if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || info.Size() == record.Size && info.ModTime().UnixNano() == record.Modified {
		return err
	}
	hash := sha256.New()
	if _, err := io.Copy(hash, file); err != nil {
		return err
	}
	if hex.EncodeToString(hash.Sum(nil)) != record.SHA256 {
		return Stale(record.Path + " is damaged")
	}
	record.Modified = info.ModTime().UnixNano()
	return nil
}

func changedKeys(before, after map[string]string) []string {
	all := maps.Clone(after)
	maps.Copy(all, before)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(key string) bool { return before[key] == after[key] })
}

// Abridge shortens a list for a Stale.
func Abridge(names []string) string {
	const shown = 3
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}
