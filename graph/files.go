package graph

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/builder/builder/pkg/durable"
)

// File is a small output: content, or a symlink if Link is set.
type File struct {
	Path string // relative to the graph's root
	Mode fs.FileMode
	Data []byte
	Link string
}

func (f File) fingerprint() string {
	if f.Link != "" {
		return "link:" + f.Link
	}
	return fmt.Sprintf("sha256:%x", sha256.Sum256(f.Data))
}

// change is a file to write, or to remove because its asset no longer has it.
type change struct {
	File
	remove bool
	found  string // the fingerprint on disk; empty if there is no such file
	edited bool
}

// Files adds an asset that is rendered on every run, and written where it
// differs from the disk.
func Files(g *Graph, name string, render func() ([]File, error), parents ...Asset) Asset {
	var changes []change
	check := func(context.Context) error {
		files, err := render()
		if err != nil {
			return err
		}
		if changes, err = g.compare(name, files); err != nil || len(changes) == 0 {
			return err
		}
		return reasonFor(changes)
	}
	build := func(context.Context) error {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.pending = append(g.pending, changes...)
		return nil
	}
	absent := func() bool {
		g.mu.Lock()
		defer g.mu.Unlock()
		return g.state.FileSets[name] == nil
	}
	return g.add(&node{name: name, kind: stored, check: check, build: build, absent: absent}, parents)
}

func (g *Graph) compare(name string, files []File) ([]change, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	var candidates, changes []change
	var paths []string
	for _, file := range files {
		paths = append(paths, file.Path)
		candidates = append(candidates, change{File: file})
	}
	for _, path := range g.state.FileSets[name] {
		if !slices.Contains(paths, path) && filepath.IsLocal(path) {
			candidates = append(candidates, change{File: File{Path: path}, remove: true})
		}
	}
	for _, c := range candidates {
		var err error
		if c.found, err = g.fingerprintOnDisk(c.Path); err != nil {
			return nil, err
		}
		c.edited = c.found != "" && !slices.Contains(g.state.Files[c.Path], c.found)
		switch {
		case c.remove && (c.found == "" || c.edited):
			delete(g.state.Files, c.Path)
		case !c.remove && c.found == c.fingerprint():
			g.state.Files[c.Path] = []string{c.found}
		default:
			changes = append(changes, c)
			if c.remove {
				paths = append(paths, c.Path) // until it is gone
			}
		}
	}
	g.state.FileSets[name] = paths
	return changes, nil
}

func (g *Graph) fingerprintOnDisk(path string) (string, error) {
	path = filepath.Join(g.root, path)
	if target, err := os.Readlink(path); err == nil {
		return File{Link: target}.fingerprint(), nil
	}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return File{Data: data}.fingerprint(), err
}

func reasonFor(changes []change) Stale {
	reason := notBuilt
	for _, c := range changes {
		if c.edited {
			return Stale(c.Path + " was edited; replacing it needs --force")
		}
		if c.found != "" {
			reason = "its content changed"
		}
	}
	return reason
}

// EditedError lists outputs that were changed by someone else.
type EditedError []string

func (e EditedError) Error() string {
	return "changed since builder wrote it, so nothing was replaced: " + strings.Join(e, ", ") +
		"\nMove the change into the config, then run again with --force to replace it"
}

func (g *Graph) writePending(force bool) error {
	var edited EditedError
	for _, c := range g.pending {
		if c.edited && !force {
			edited = append(edited, c.Path)
		}
	}
	if edited != nil {
		slices.Sort(edited)
		return edited
	}
	if len(g.pending) == 0 {
		return nil
	}
	// Record the intent first, so that a file written just before a kill is not
	// taken for an edit.
	for _, c := range g.pending {
		g.state.Files[c.Path] = []string{c.found, c.fingerprint()}
	}
	if err := g.saveState(); err != nil {
		return err
	}
	var group errgroup.Group
	for _, c := range g.pending {
		group.Go(func() error { return c.apply(filepath.Join(g.root, c.Path)) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for _, c := range g.pending {
		g.state.Files[c.Path] = []string{c.fingerprint()}
		if c.remove {
			delete(g.state.Files, c.Path)
		}
	}
	for name, paths := range g.state.FileSets {
		g.state.FileSets[name] = slices.DeleteFunc(paths, func(path string) bool { return g.state.Files[path] == nil })
	}
	return nil
}

func (c change) apply(path string) error {
	switch {
	case c.remove:
		return os.Remove(path)
	case c.Link != "":
		return durable.Symlink(c.Link, path)
	default:
		return durable.WriteFile(path, c.Data, c.Mode)
	}
}
