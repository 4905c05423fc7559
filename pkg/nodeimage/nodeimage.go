// Package nodeimage builds a pool's node image: one read-only ext4 file system
// with the programs and the container images, in parts that a node can check
// and copy one by one. docs/nodes.md has its layout.
package nodeimage

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/builder/builder/pkg/assetdir"
	"github.com/builder/builder/pkg/cache"
	"github.com/builder/builder/pkg/durable"
	"github.com/builder/builder/pkg/lockfile"
	"github.com/builder/builder/pkg/memo"
	"github.com/builder/builder/pkg/progress"
)

// formatVersion changes whenever the same inputs would give other bytes.
const formatVersion = "2"

// Spec is all that a node image depends on.
type Spec struct {
	lockfile.Wants
	Pins lockfile.Pins
}

// Inputs names and fingerprints the spec's parts.
func (s Spec) Inputs() map[string]string {
	inputs := map[string]string{"format": formatVersion, "architecture": s.Architecture}
	for _, ref := range s.Images {
		inputs[string(ref)] = s.Pins.Images[ref].String()
	}
	for _, download := range s.Downloads {
		inputs[download.Name] = s.Pins.Files[download.URL].String()
	}
	return inputs
}

// Image is a built node image.
type Image struct {
	SHA256         string `json:"sha256"`
	DownloadSHA256 string `json:"downloadSHA256"`
	// Label is the file system's, by which a node finds it on a disk.
	Label string `json:"label"`
	// Parts are in the order in which a node should take them.
	Parts []Part `json:"parts"`
}

// Part is the file NAME.tar of an image. In the download it is a run of whole
// zstd frames, so a node can fetch it alone.
type Part struct {
	Name           string `json:"name"`
	SHA256         string `json:"sha256"`
	DownloadSHA256 string `json:"downloadSHA256"`
	DownloadOffset int64  `json:"downloadOffset"`
	DownloadSize   int64  `json:"downloadSize"`
}

// Builder writes node images into an asset directory whose lock the caller holds.
type Builder struct {
	Dir     assetdir.Dir
	Cache   *cache.Cache
	Display *progress.Display
	// builds is by inputs, so pools that are alike share one.
	builds memo.Map[Image]
}

// underWay lets one build compress while another writes. More would only take memory.
var underWay = semaphore.NewWeighted(2)

// Build writes the image and its compressed copy, from the cache alone.
func (b *Builder) Build(ctx context.Context, pool string, spec Spec) (Image, error) {
	inputs := fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, spec.Inputs())))
	return b.builds.Do(inputs, func() (Image, error) { return b.build(ctx, pool, "builder-"+inputs[:8], spec) })
}

func (b *Builder) build(ctx context.Context, pool, label string, spec Spec) (Image, error) {
	if err := underWay.Acquire(ctx, 1); err != nil {
		return Image{}, err
	}
	defer underWay.Release(1)
	contents, err := gather(b.Cache, spec)
	if err != nil {
		return Image{}, err
	}
	folder := b.Dir.Path(assetdir.NodeImages)
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return Image{}, err
	}
	plain, err := os.Create(filepath.Join(folder, pool+".img.tmp"))
	if err != nil {
		return Image{}, err
	}
	defer durable.Discard(plain)
	packed, err := os.Create(filepath.Join(folder, pool+".img.zst.tmp"))
	if err != nil {
		return Image{}, err
	}
	defer durable.Discard(packed)
	// Closing the file ends whichever step is using it.
	defer context.AfterFunc(ctx, func() { _ = plain.Close() })()

	bar := b.Display.Bar("node image of "+pool, 0)
	extents, err := writeFileSystem(ctx, plain, label, contents, bar)
	if bar.Close(); err != nil {
		return Image{}, fmt.Errorf("write the node image of %s: %w", pool, err)
	}
	bar = b.Display.Bar("compressing it for "+pool, extents[len(extents)-1].offset)
	image, err := compress(packed, plain, extents, bar)
	if bar.Close(); err != nil {
		return Image{}, fmt.Errorf("compress the node image of %s: %w", pool, err)
	}
	image.Label, image.Parts = label, inLoadingOrder(image.Parts, extents)
	return image, errors.Join(
		commit(plain, b.Dir.Path(assetdir.NodeImage(image.SHA256))),
		commit(packed, b.Dir.Path(assetdir.NodeImageDownload(image.SHA256))))
}

// commit fixes the file's time, so that building an image that another pool has
// already does not look to that pool like a change.
func commit(staged *os.File, path string) error {
	if err := os.Chtimes(staged.Name(), time.Time{}, time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)); err != nil {
		return err
	}
	return durable.Commit(staged, path)
}
