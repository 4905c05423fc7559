// Package nodeimage builds a pool's node image: one read-only ext4 file system
// with the programs and the unpacked container images. docs/nodes.md has
// its layout.
package nodeimage

import (
	"archive/tar"
	"bufio"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/Microsoft/hcsshim/ext4/tar2ext4"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/sync/errgroup"

	"github.com/builder/builder/pkg/assetdir"
	"github.com/builder/builder/pkg/cache"
	"github.com/builder/builder/pkg/durable"
	"github.com/builder/builder/pkg/lockfile"
	"github.com/builder/builder/pkg/memo"
	"github.com/builder/builder/pkg/progress"
)

const (
	// formatVersion changes whenever the same inputs would give other bytes.
	formatVersion = "1"
	largestImage  = 1 << 40
)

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
	Size           int64  `json:"size"`
	DownloadSHA256 string `json:"downloadSHA256"`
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

// Build writes the image and its compressed copy, from the cache alone.
func (b *Builder) Build(ctx context.Context, pool string, spec Spec) (Image, error) {
	return b.builds.Do(fmt.Sprint(spec.Inputs()), func() (Image, error) { return b.build(ctx, pool, spec) })
}

func (b *Builder) build(ctx context.Context, pool string, spec Spec) (Image, error) {
	contents, err := gather(ctx, b.Cache, spec)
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

	if err := b.writeFileSystem(plain, pool, contents); err != nil {
		return Image{}, fmt.Errorf("write the node image of %s: %w", pool, err)
	}
	image, err := b.compress(packed, plain, pool)
	if err != nil {
		return Image{}, fmt.Errorf("compress the node image of %s: %w", pool, err)
	}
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

func (b *Builder) writeFileSystem(out *os.File, pool string, contents *contents) error {
	bar := b.Display.Bar("node image of "+pool, contents.estimatedSize)
	defer bar.Close()
	reader, writer := io.Pipe()
	var group errgroup.Group
	group.Go(func() error {
		buffered := bufio.NewWriterSize(io.MultiWriter(writer, bar), 1<<20)
		archive := tar.NewWriter(buffered)
		return writer.CloseWithError(cmp.Or(contents.write(archive), archive.Close(), buffered.Flush()))
	})
	err := tar2ext4.ConvertTarToExt4(bufio.NewReaderSize(reader, 1<<20), out, tar2ext4.MaximumDiskSize(largestImage))
	return cmp.Or(err, reader.Close(), group.Wait())
}

// compress also hashes the image and flushes it to disk, all at once.
func (b *Builder) compress(packed, plain *os.File, pool string) (image Image, err error) {
	info, err := plain.Stat()
	if err != nil {
		return image, err
	}
	image.Size = info.Size()
	bar := b.Display.Bar("compressing it for "+pool, image.Size)
	defer bar.Close()
	copyTo := func(out io.Writer) error {
		_, err := io.CopyBuffer(out, io.NewSectionReader(plain, 0, image.Size), make([]byte, 1<<20))
		return err
	}
	plainSum, packedSum := sha256.New(), sha256.New()
	// The concurrency is fixed, as it decides the bytes and bounds the memory.
	encoder, err := zstd.NewWriter(io.MultiWriter(packed, packedSum),
		zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(1<<20),
		zstd.WithConcurrentBlocks(true), zstd.WithEncoderConcurrency(4))
	if err != nil {
		return image, err
	}
	var group errgroup.Group
	group.Go(plain.Sync)
	group.Go(func() error { return copyTo(plainSum) })
	group.Go(func() error { return cmp.Or(copyTo(io.MultiWriter(encoder, bar)), encoder.Close()) })
	if err := group.Wait(); err != nil {
		return image, err
	}
	image.SHA256, image.DownloadSHA256 = hex.EncodeToString(plainSum.Sum(nil)), hex.EncodeToString(packedSum.Sum(nil))
	image.DownloadSize, err = packed.Seek(0, io.SeekCurrent)
	return image, err
}
