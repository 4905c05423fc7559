package cache

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/builder/builder/pkg/oci"
)

// largestLayer bounds what one layer may decompress to.
const largestLayer = 128 << 30

// LayerTar returns the path of a cached layer as a plain tar file. Each layer
// is decompressed once, for all pools and rebuilds.
func (c *Cache) LayerTar(ctx context.Context, layer oci.Layer) (string, error) {
	if layer.Digest == layer.DiffID {
		return c.BlobPath(layer.Digest), c.Verify(layer.Digest)
	}
	err := c.ensure(ctx, layers, layer.DiffID, func(out io.Writer) error {
		blob, err := os.Open(c.BlobPath(layer.Digest))
		if err != nil {
			return err
		}
		defer blob.Close()
		// Closing the file ends the copy.
		defer context.AfterFunc(ctx, func() { _ = blob.Close() })()
		plain, err := decompress(bufio.NewReaderSize(blob, 256<<10))
		if err != nil {
			return err
		}
		defer plain.Close()
		size, err := io.Copy(out, io.LimitReader(plain, largestLayer))
		if size == largestLayer {
			return errors.New("it unpacks to 128 GiB or more; split it into smaller layers")
		}
		return err
	}, renameUnsynced)
	if err != nil {
		return "", fmt.Errorf("decompress layer %s: %w", layer.Digest, err)
	}
	return c.path(layers, layer.DiffID), nil
}

// renameUnsynced will do for a file that is verified before each use, and can be made again.
func renameUnsynced(staged *os.File, path string) error {
	if err := staged.Close(); err != nil {
		return err
	}
	return os.Rename(staged.Name(), path)
}

// decompress goes by the bytes, as containerd does: media types are often wrong.
func decompress(blob *bufio.Reader) (io.ReadCloser, error) {
	if start, _ := blob.Peek(2); bytes.Equal(start, []byte{0x1f, 0x8b}) {
		return gzip.NewReader(blob)
	}
	decoder, err := zstd.NewReader(blob, zstd.WithDecoderConcurrency(1))
	if err != nil {
		return nil, err
	}
	return decoder.IOReadCloser(), nil
}
