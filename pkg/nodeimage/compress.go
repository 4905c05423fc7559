package nodeimage

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"io"
	"math"
	"os"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/sync/errgroup"
)

// compress also hashes the image and flushes it to disk, all at once.
func compress(packed, plain *os.File, extents []extent, progress io.Writer) (image Image, err error) {
	var group errgroup.Group
	group.Go(plain.Sync)
	group.Go(func() error {
		sum := sha256.New()
		_, err := io.CopyBuffer(sum, io.NewSectionReader(plain, 0, math.MaxInt64), make([]byte, 256<<10))
		image.SHA256 = hexOf(sum)
		return err
	})
	group.Go(func() error {
		// The concurrency is fixed, as it decides the bytes and bounds the memory.
		encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(1<<20),
			zstd.WithConcurrentBlocks(true), zstd.WithEncoderConcurrency(4))
		if err != nil {
			return err
		}
		f := framer{plain: plain, packed: packed, progress: progress, encoder: encoder, sum: sha256.New(), buffer: make([]byte, 256<<10)}
		for _, e := range extents {
			_, gapErr := f.frame(e.offset - f.read)
			part, err := f.frame(e.size)
			if err := cmp.Or(gapErr, err); err != nil {
				return err
			}
			part.Name = e.name
			image.Parts = append(image.Parts, part)
		}
		_, err = f.frame(math.MaxInt64)
		image.DownloadSHA256 = hexOf(f.sum)
		return err
	})
	err = group.Wait()
	return image, err
}

// framer compresses an image piece by piece.
type framer struct {
	plain            io.ReaderAt
	packed, progress io.Writer
	encoder          *zstd.Encoder
	// sum is that of all frames.
	sum           hash.Hash
	buffer        []byte
	read, written int64
}

// frame compresses up to size more bytes, so that they decompress alone.
func (f *framer) frame(size int64) (Part, error) {
	plainSum, packedSum := sha256.New(), sha256.New()
	var written counter
	f.encoder.Reset(io.MultiWriter(f.packed, f.sum, packedSum, &written))
	read, err := io.CopyBuffer(io.MultiWriter(f.encoder, plainSum, f.progress), io.NewSectionReader(f.plain, f.read, size), f.buffer)
	err = cmp.Or(err, f.encoder.Close())
	part := Part{SHA256: hexOf(plainSum), DownloadSHA256: hexOf(packedSum), DownloadOffset: f.written, DownloadSize: int64(written)}
	f.read, f.written = f.read+read, f.written+int64(written)
	return part, err
}

func hexOf(sum hash.Hash) string { return hex.EncodeToString(sum.Sum(nil)) }
