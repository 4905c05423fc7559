package nodeimage

import (
	"context"
	"fmt"
	"runtime"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sync/errgroup"

	"github.com/builder/builder/pkg/cache"
	"github.com/builder/builder/pkg/imageref"
	"github.com/builder/builder/pkg/oci"
)

// contents is what goes into one node image.
type contents struct {
	store     *cache.Cache
	downloads []download
	images    []embedded
	snapshots []*snapshot
	// lowest are the snapshots with no parent.
	lowest []*snapshot
}

type embedded struct {
	ref imageref.Ref
	oci.Image
	top *snapshot
}

// snapshot is a layer on top of certain others.
type snapshot struct {
	chainID  v1.Hash
	layer    oci.Layer
	parent   *snapshot
	children []*snapshot
	// part names the file that holds its tree.
	part string
	// usedBy is the first image that has it, for errors.
	usedBy imageref.Ref
}

func gather(store *cache.Cache, spec Spec) (*contents, error) {
	c := &contents{store: store}
	for _, wanted := range spec.Downloads {
		c.downloads = append(c.downloads, download{wanted.Name, store.BlobPath(spec.Pins.Files[wanted.URL])})
	}
	byChainID := map[v1.Hash]*snapshot{}
	for _, ref := range spec.Images {
		image, err := store.Image(spec.Pins.Images[ref], spec.Architecture)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", ref, err)
		}
		var top *snapshot
		var chainID v1.Hash
		for _, layer := range image.Layers {
			if chainID = oci.ChainID(chainID, layer.DiffID); byChainID[chainID] == nil {
				added := &snapshot{chainID: chainID, layer: layer, parent: top, usedBy: ref}
				byChainID[chainID], c.snapshots = added, append(c.snapshots, added)
				if top != nil {
					top.children = append(top.children, added)
				} else {
					c.lowest = append(c.lowest, added)
				}
			}
			top = byChainID[chainID]
		}
		c.images = append(c.images, embedded{ref, image, top})
	}
	return c, nil
}

// decompressAhead fills the cache with the plain tar files that parts will ask
// for. It leaves each failure for parts to meet and report.
func (c *contents) decompressAhead(ctx context.Context) {
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, s := range c.snapshots {
		if ctx.Err() == nil {
			group.Go(func() error {
				_, err := c.store.LayerTar(ctx, s.layer)
				return err
			})
		}
	}
	_ = group.Wait()
}
