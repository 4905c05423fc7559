// Package graph runs a graph of assets: it schedules them in parallel, tells
// what is stale, and writes their files. It knows nothing of what they mean.
package graph

import (
	"context"
	"fmt"
	"sync"
)

// Graph holds assets and the state of one run. Plan or Build it once.
type Graph struct {
	root      string
	statePath string
	nodes     []*node

	mu      sync.Mutex
	state   state
	pending []change
}

// New returns an empty graph whose files go under root. It remembers what it
// wrote in the file at statePath.
func New(root, statePath string) *Graph {
	return &Graph{root: root, statePath: statePath}
}

// Asset is a node of the graph. A parent must exist before its child, so there
// are no cycles.
type Asset interface{ asset() *node }

// Handle is an asset that yields a T.
type Handle[T any] struct {
	node  *node
	value *T
}

func (h Handle[T]) asset() *node { return h.node }

// Get returns the value. Only a declared child may call it during a run.
func (h Handle[T]) Get() T {
	select {
	case <-h.node.done:
		return *h.value
	default:
		panic(fmt.Sprintf("graph: %q was read by an asset that does not declare it as a parent", h.node.name))
	}
}

// Stale is the error with which a check says why its asset must be built.
type Stale string

func (s Stale) Error() string { return string(s) }

type kind int

const (
	computed kind = iota
	stored
	target
)

type node struct {
	name    string
	kind    kind
	parents []*node
	// buildParents are resolved only if this asset turns out to be stale.
	buildParents []*node
	// check writes nothing and asks no server. It returns nil, a Stale or a failure.
	check func(context.Context) error
	build func(context.Context) error
	// yields tells that children read a value, so a plan cannot see past it.
	yields bool
	// absent, if set, tells without the parents that nothing was ever built.
	absent func() bool

	once  sync.Once
	done  chan struct{}
	stale string
	// awaits is the stale asset that keeps this one's value unknown in a plan.
	awaits *node
	err    error
}

func (n *node) asset() *node { return n }

func (g *Graph) add(n *node, parents []Asset) *node {
	n.parents = nodesOf(parents)
	n.done = make(chan struct{})
	g.nodes = append(g.nodes, n)
	return n
}

func nodesOf(assets []Asset) []*node {
	nodes := make([]*node, len(assets))
	for i, asset := range assets {
		nodes[i] = asset.asset()
	}
	return nodes
}

// Value adds a cheap asset that is computed on every run and never stored.
func Value[T any](g *Graph, name string, compute func() (T, error), parents ...Asset) Handle[T] {
	value := new(T)
	check := func(context.Context) (err error) {
		*value, err = compute()
		return err
	}
	return Handle[T]{g.add(&node{name: name, kind: computed, check: check, yields: true}, parents), value}
}

// Store describes an asset that keeps its value by its own means.
type Store[T any] struct {
	// Load returns the kept value, or a Stale. It writes nothing and asks no server.
	Load func(context.Context) (T, error)
	// Make is called when Load returned a Stale.
	Make func(context.Context) (T, error)
	// Needs are parents that are built only when this asset must be.
	Needs []Asset
}

// Stored adds an asset that is made only when it cannot be loaded.
func Stored[T any](g *Graph, name string, store Store[T], parents ...Asset) Handle[T] {
	value := new(T)
	into := func(get func(context.Context) (T, error)) func(context.Context) error {
		return func(ctx context.Context) (err error) {
			*value, err = get(ctx)
			return err
		}
	}
	n := &node{name: name, kind: stored, check: into(store.Load), build: into(store.Make), buildParents: nodesOf(store.Needs), yields: true}
	return Handle[T]{g.add(n, parents), value}
}

// Target adds a name for a set of assets.
func Target(g *Graph, name string, assets ...Asset) Asset {
	return g.add(&node{name: name, kind: target, check: func(context.Context) error { return nil }}, assets)
}
