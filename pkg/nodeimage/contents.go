package nodeimage

import (
	"context"
	"fmt"
	"sync"

	"github.com/builder/builder/pkg/layer"
)

// parts gives each part to add: the programs, the layers, and last the index.
func (c *contents) parts(ctx context.Context, add func(name string, files source) error) error {
	var ahead sync.WaitGroup
	defer ahead.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	ahead.Go(func() { c.decompressAhead(ctx) })

	for _, d := range c.downloads {
		if err := add("program-"+d.name, d.files); err != nil {
			return fmt.Errorf("%s: %w", d.name, err)
		}
	}
	added := map[string]bool{}
	// Depth first, so that only one image's trees are in memory.
	var addLayers func(snapshots []*snapshot, below *layer.Tree) error
	addLayers = func(snapshots []*snapshot, below *layer.Tree) error {
		for _, s := range snapshots {
			tarPath, err := c.store.LayerTar(ctx, s.layer)
			if err != nil {
				return fmt.Errorf("%s: %w", s.usedBy, err)
			}
			tree, err := layer.Read(tarPath, below)
			if s.part = "layer-" + s.layer.DiffID.Hex[:32] + "-" + tree.Inherited()[:32]; err == nil && !added[s.part] {
				added[s.part] = true
				err = add(s.part, func(visit func(layer.Entry) error) error { return tree.Walk("fs", visit) })
			}
			if err != nil {
				return fmt.Errorf("%s, layer %s: %w", s.usedBy, s.layer.Digest, err)
			}
			if err := addLayers(s.children, tree); err != nil {
				return err
			}
		}
		return nil
	}
	if err := addLayers(c.lowest, nil); err != nil {
		return err
	}
	index, err := c.index()
	if err != nil {
		return err
	}
	return add("index", index)
}
