package graph

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
)

// Step is an asset that is stale, or was before a build.
type Step struct {
	Asset  string `json:"asset"`
	Reason string `json:"reason"`
}

// Plan tells what Build would do. It writes nothing and asks no server.
func (g *Graph) Plan(ctx context.Context, targets ...Asset) ([]Step, error) {
	if err := g.loadState(); err != nil {
		return nil, err
	}
	if err := g.walk(ctx, targets, false); err != nil {
		return nil, err
	}
	return g.steps(), nil
}

// Build brings the targets up to date and tells what it did. The caller holds
// the lock on the directory. Small files are written only once every asset has
// succeeded; force lets them replace files that someone else changed.
func (g *Graph) Build(ctx context.Context, force bool, targets ...Asset) ([]Step, error) {
	if err := g.loadState(); err != nil {
		return nil, err
	}
	err := g.walk(ctx, targets, true)
	if err == nil {
		err = g.writePending(force)
	}
	if err := errors.Join(err, g.saveState()); err != nil {
		return nil, err
	}
	return g.steps(), nil
}

func (g *Graph) steps() []Step {
	steps := []Step{}
	for _, n := range g.nodes {
		if n.kind == stored && n.stale != "" {
			steps = append(steps, Step{n.name, n.stale})
		}
	}
	return steps
}

// walk returns the failures of all values, which are faults in the inputs, or
// else the first failure. That one cancels the rest.
func (g *Graph) walk(ctx context.Context, targets []Asset, build bool) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	w := walker{build: build, fail: cancel}
	if _, err := w.resolveAll(ctx, nodesOf(targets)); err == nil {
		return nil
	}
	var faults []error
	for _, n := range g.nodes {
		if n.kind == computed && n.err != nil && !slices.ContainsFunc(n.parents, func(parent *node) bool { return parent.err != nil }) {
			faults = append(faults, n.err)
		}
	}
	return cmp.Or(errors.Join(faults...), context.Cause(ctx))
}

type walker struct {
	build bool
	fail  func(error)
}

func (w walker) resolveAll(ctx context.Context, nodes []*node) (awaits *node, err error) {
	var group sync.WaitGroup
	for _, n := range nodes {
		group.Go(func() {
			n.once.Do(func() {
				defer close(n.done)
				if n.err = w.resolve(ctx, n); n.err != nil {
					w.fail(n.err)
				}
			})
		})
	}
	group.Wait()
	for _, n := range nodes {
		if n.err != nil {
			return nil, n.err
		}
		if awaits == nil {
			awaits = n.awaits
		}
	}
	return awaits, nil
}

func (w walker) resolve(ctx context.Context, n *node) error {
	awaits, err := w.resolveAll(ctx, n.parents)
	if err != nil {
		return err
	}
	var stale Stale
	switch {
	case awaits != nil && n.absent != nil && n.absent():
		stale = notBuilt
	case awaits != nil:
		stale = Stale("depends on " + awaits.name)
	default:
		if err := n.check(ctx); !errors.As(err, &stale) {
			return err
		}
	}
	n.stale = string(stale)
	if _, err := w.resolveAll(ctx, n.buildParents); err != nil {
		return err
	}
	if !w.build {
		if n.yields && n.kind == stored {
			n.awaits = n
		} else if n.yields {
			n.awaits = awaits
		}
		return nil
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return n.build(ctx)
}

const notBuilt Stale = "not built yet"
