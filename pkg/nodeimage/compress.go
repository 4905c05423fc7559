package nodeimage

import (
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"io"
	"math"
	"os"

	"golang.org/x/sync/errgroup"

	"github.com/builder/builder/pkg/durable"
)

// compress also hashes the image and flushes it to disk, all at once.
func compress(packed, plain *os.File, extents []extent, progress io.Writer) (image Image, err error) {
	info, err := plain.Stat()
	if err != nil {
		return image, err
	}
	extents = withGaps(extents, info.Size())
	frames, err := newFramer(plain, extents)
	if err != nil {
		return image, err
	}
	var group errgroup.Group
	group.Go(plain.Sync)
	group.Go(func() error {
		sum := sha256.New()
		_, err := io.CopyBuffer(sum, io.NewSectionReader(plain, 0, math.MaxInt64), make([]byte, 256<<10))
		image.SHA256 = hexOf(sum)
		return err
	})
	group.Go(func() error {
		out, sum, offset := durable.WriteBehind(packed), sha256.New(), int64(0)
		for _, e := range extents {
			plainSum, packedSum := sha256.New(), sha256.New()
			var size counter
			if err := frames.copy(e.size, io.MultiWriter(plainSum, progress), io.MultiWriter(out, sum, packedSum, &size)); err != nil {
				return err
			}
			if e.name != "" {
				image.Parts = append(image.Parts, Part{e.name, hexOf(plainSum), hexOf(packedSum), offset, int64(size)})
			}
			offset += int64(size)
		}
		image.DownloadSHA256 = hexOf(sum)
		return out.Wait()
	})
	err = group.Wait()
	return image, err
}

// withGaps adds nameless extents, so that they cover the image.
func withGaps(extents []extent, size int64) (all []extent) {
	var end int64
	for _, e := range extents {
		all = append(all, extent{offset: end, size: e.offset - end}, e)
		end = e.offset + e.size
	}
	return append(all, extent{offset: end, size: size - end})
}

func hexOf(sum hash.Hash) string { return hex.EncodeToString(sum.Sum(nil)) }
