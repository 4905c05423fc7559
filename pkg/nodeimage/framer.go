package nodeimage

import (
	"cmp"
	"io"
	"runtime"
	"slices"

	"github.com/klauspost/compress/zstd"
)

const (
	// frameSize is the most of the image that one zstd frame holds.
	frameSize = 2 << 20
	// mostEncoders bounds the memory. More would only wait for the hashing.
	mostEncoders = 4
)

type frame struct {
	plain, packed []byte
	done          chan error
}

// framer compresses extents in order, several frames ahead of its reader.
type framer struct {
	image   io.ReaderAt
	encoder *zstd.Encoder
	// rest is what no frame holds yet.
	rest     []extent
	underWay []*frame
}

func newFramer(image io.ReaderAt, extents []extent) (*framer, error) {
	encoders := min(runtime.GOMAXPROCS(0), mostEncoders)
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false), zstd.WithWindowSize(frameSize),
		zstd.WithEncoderConcurrency(encoders))
	if err != nil {
		return nil, err
	}
	f := &framer{image: image, encoder: encoder, rest: slices.Clone(extents)}
	for range 2 * encoders {
		f.start(&frame{plain: make([]byte, frameSize), done: make(chan error, 1)})
	}
	return f, nil
}

func (f *framer) start(next *frame) {
	for len(f.rest) > 0 && f.rest[0].size == 0 {
		f.rest = f.rest[1:]
	}
	if len(f.rest) == 0 {
		return
	}
	offset, size := f.rest[0].offset, min(f.rest[0].size, frameSize)
	f.rest[0].offset, f.rest[0].size = offset+size, f.rest[0].size-size
	next.plain, f.underWay = next.plain[:size], append(f.underWay, next)
	go func() {
		_, err := f.image.ReadAt(next.plain, offset)
		next.packed = f.encoder.EncodeAll(next.plain, next.packed[:0])
		next.done <- err
	}()
}

// copy writes the next extent, which has that size, in both forms.
func (f *framer) copy(size int64, plain, packed io.Writer) error {
	for size > 0 {
		next := f.underWay[0]
		f.underWay = f.underWay[1:]
		if err := <-next.done; err != nil {
			return err
		}
		_, plainErr := plain.Write(next.plain)
		if _, err := packed.Write(next.packed); err != nil || plainErr != nil {
			return cmp.Or(err, plainErr)
		}
		size -= int64(len(next.plain))
		f.start(next)
	}
	return nil
}
