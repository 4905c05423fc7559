package nodeimage

import (
	"archive/tar"
	"bufio"
	"cmp"
	"context"
	"io"
	"os"

	"github.com/Microsoft/hcsshim/ext4/tar2ext4"
	"golang.org/x/sync/errgroup"
)

const (
	largestImage = 1 << 40
	blockSize    = 4096
	// labelAt is the place of the volume's name in ext4's superblock.
	labelAt = 1024 + 120
)

// extent is where a part lies in the image.
type extent struct {
	name         string
	offset, size int64
	files        int64
}

func writeFileSystem(ctx context.Context, out *os.File, label string, contents *contents, progress io.Writer) (extents []extent, err error) {
	reader, writer := io.Pipe()
	var group errgroup.Group
	group.Go(func() error {
		buffered := bufio.NewWriterSize(io.MultiWriter(writer, progress), 1<<20)
		archive := tar.NewWriter(buffered)
		err := contents.parts(ctx, func(name string, files source) error {
			size, count, err := files.measure()
			if err != nil {
				return err
			}
			extents = append(extents, extent{name: name, size: size, files: count})
			return cmp.Or(archive.WriteHeader(&tar.Header{Name: name + ".tar", Mode: 0o644, Size: size}), files.writeTar(archive))
		})
		// A failed archive gets no end, or it would pass for a whole one.
		if err == nil {
			err = cmp.Or(archive.Close(), buffered.Flush())
		}
		_ = writer.CloseWithError(err)
		return err
	})
	err = tar2ext4.ConvertTarToExt4(bufio.NewReaderSize(reader, 1<<20), out, tar2ext4.MaximumDiskSize(largestImage))
	if err := cmp.Or(err, reader.Close(), group.Wait()); err != nil {
		return nil, err
	}
	if _, err := out.WriteAt([]byte(label), labelAt); err != nil {
		return nil, err
	}
	return extents, locate(out, extents)
}

// locate fills in the offsets. tar2ext4 writes files whole and in order, each
// from a new block, with at most its own tables between them.
func locate(image io.ReaderAt, extents []extent) error {
	const magic, magicAt = "ustar", 257
	found := make([]byte, len(magic))
	offset := int64(0)
	for i := range extents {
		for ; ; offset += blockSize {
			if _, err := image.ReadAt(found, offset+magicAt); err != nil {
				return err
			} else if string(found) == magic {
				break
			}
		}
		extents[i].offset = offset
		offset += (extents[i].size + blockSize - 1) / blockSize * blockSize
	}
	return nil
}
