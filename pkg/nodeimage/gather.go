package nodeimage

import (
	"context"
	"fmt"
	"os"
	"runtime"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sync/errgroup"

	"github.com/builder/builder/pkg/cache"
	"github.com/builder/builder/pkg/imageref"
	"github.com/builder/builder/pkg/oci"
)

// contents is what goes into one node image.
type contents struct {
	downloads []download
	images    []embedded
	snapshots []*snapshot
	// lowest are the snapshots with no parent.
	lowest        []*snapshot
	estimatedSize int64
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
	tarPath  string
	parent   *snapshot
	children []*snapshot
	depth    int
	// part names the file that holds its tree.
	part string
	// usedBy is the first image that has it, for errors.
	usedBy imageref.Ref
}

func gather(ctx context.Context, store *cache.Cache, spec Spec) (*contents, error) {
	c := &contents{}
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
		for depth, layer := range image.Layers {
			if chainID = oci.ChainID(chainID, layer.DiffID); byChainID[chainID] == nil {
				added := &snapshot{chainID: chainID, layer: layer, parent: top, depth: depth, usedBy: ref}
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
	if err := c.decompress(ctx, store); err != nil {
		return nil, err
	}
	c.estimateSize()
	return c, nil
}

func (c *contents) decompress(ctx context.Context, store *cache.Cache) error {
	group, ctx := errgroup.WithContext(ctx)
	// One more than the cores, as each also waits for the disk.
	group.SetLimit(runtime.GOMAXPROCS(0) + 1)
	first := map[v1.Hash]*snapshot{}
	for _, s := range c.snapshots {
		if first[s.layer.DiffID] != nil {
			continue
		}
		first[s.layer.DiffID] = s
		group.Go(func() (err error) {
			if s.tarPath, err = store.LayerTar(ctx, s.layer); err != nil {
				return fmt.Errorf("%s: %w", s.usedBy, err)
			}
			return nil
		})
	}
	err := group.Wait()
	for _, s := range c.snapshots {
		s.tarPath = first[s.layer.DiffID].tarPath
	}
	return err
}

func (c *contents) estimateSize() {
	paths := map[string]bool{}
	for _, s := range c.snapshots {
		paths[s.tarPath] = true
	}
	for _, d := range c.downloads {
		paths[d.path] = true
	}
	for path := range paths {
		if info, err := os.Stat(path); err == nil {
			c.estimatedSize += info.Size()
		}
	}
}
