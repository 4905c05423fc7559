package graph

import (
	"encoding/json"
	"errors"
	"io/fs"

	"github.com/builder/builder/pkg/durable"
)

const stateVersion = 1

// state holds hashes and artifacts' values, never a file's content.
type state struct {
	Version int `json:"version"`
	// Files holds the fingerprints under which each path is still ours: one, or
	// two while it is being replaced.
	Files map[string][]string `json:"files"`
	// FileSets holds the paths that each Files asset last wrote.
	FileSets  map[string][]string       `json:"fileSets"`
	Artifacts map[string]artifactRecord `json:"artifacts"`
}

type artifactRecord struct {
	Inputs  map[string]string `json:"inputs"`
	Value   json.RawMessage   `json:"value"`
	Outputs []outputRecord    `json:"outputs"`
}

type outputRecord struct {
	Output
	Size     int64 `json:"size"`
	Modified int64 `json:"modified"`
}

func (g *Graph) loadState() error {
	g.state = state{
		Version:   stateVersion,
		Files:     map[string][]string{},
		FileSets:  map[string][]string{},
		Artifacts: map[string]artifactRecord{},
	}
	if err := durable.ReadJSON(g.statePath, stateVersion, &g.state); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (g *Graph) saveState() error { return durable.WriteJSON(g.statePath, g.state, 0o644) }
