package mirror

import (
	"archive/tar"
	"bytes"
	"io"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// These build content in memory from literals, so a failure is a bug and panics.

// Must unwraps a result that cannot fail.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Entry is one member of a tar file.
type Entry struct {
	tar.Header
	Content []byte
}

// File is an executable file.
func File(name, content string) Entry {
	return Entry{tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: 0o755}, []byte(content)}
}

// Dir is a directory.
func Dir(name string, mode int64) Entry {
	return Entry{Header: tar.Header{Typeflag: tar.TypeDir, Name: name, Mode: mode}}
}

// Symlink is a symbolic link.
func Symlink(name, target string) Entry {
	return Entry{Header: tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target, Mode: 0o777}}
}

// HardLink is another name for target.
func HardLink(name, target string) Entry {
	return Entry{Header: tar.Header{Typeflag: tar.TypeLink, Name: name, Linkname: target, Mode: 0o755}}
}

// Device is a character or block device, or a FIFO.
func Device(name string, kind byte, major, minor int64) Entry {
	return Entry{Header: tar.Header{Typeflag: kind, Name: name, Devmajor: major, Devminor: minor, Mode: 0o660}}
}

// Owned returns the entry with another owner and mode.
func (e Entry) Owned(id int, mode int64) Entry {
	e.Uid, e.Gid, e.Mode = id, id, mode
	return e
}

// WithXattrs returns the entry with extended attributes.
func (e Entry) WithXattrs(xattrs map[string]string) Entry {
	e.PAXRecords = map[string]string{}
	for name, value := range xattrs {
		e.PAXRecords["SCHILY.xattr."+name] = value
	}
	return e
}

// AddTo writes the entry.
func (e Entry) AddTo(archive *tar.Writer) {
	e.Size = int64(len(e.Content))
	Must(0, archive.WriteHeader(&e.Header))
	Must(archive.Write(e.Content))
}

// Tar returns a tar file.
func Tar(entries ...Entry) []byte {
	var out bytes.Buffer
	archive := tar.NewWriter(&out)
	for _, entry := range entries {
		entry.AddTo(archive)
	}
	Must(0, archive.Close())
	return out.Bytes()
}

// Gzip compresses.
func Gzip(plain []byte) []byte {
	var out bytes.Buffer
	packer := gzip.NewWriter(&out)
	Must(packer.Write(plain))
	Must(0, packer.Close())
	return out.Bytes()
}

// Layer returns a gzip layer.
func Layer(entries ...Entry) v1.Layer { return PackedLayer(Gzip(Tar(entries...))) }

// ZstdLayer returns a zstd layer.
func ZstdLayer(entries ...Entry) v1.Layer {
	return PackedLayer(Must(zstd.NewWriter(nil)).EncodeAll(Tar(entries...), nil), tarball.WithMediaType(types.OCILayerZStd))
}

// PlainLayer returns a layer that is not compressed.
func PlainLayer(entries ...Entry) v1.Layer {
	return static.NewLayer(Tar(entries...), types.OCIUncompressedLayer)
}

// PackedLayer returns a layer of a compressed tar file.
func PackedLayer(packed []byte, options ...tarball.LayerOption) v1.Layer {
	return Must(tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(packed)), nil }, options...))
}

// Image returns an image for Linux.
func Image(architecture string, entrypoint []string, layers ...v1.Layer) v1.Image {
	config := &v1.ConfigFile{OS: "linux", Architecture: architecture, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{Entrypoint: entrypoint, Env: []string{"PATH=/usr/local/bin:/usr/sbin:/usr/bin:/bin"}}}
	return Must(mutate.AppendLayers(Must(mutate.ConfigFile(empty.Image, config)), layers...))
}

// OCI returns the image with an OCI manifest, which zstd and plain layers need.
func OCI(image v1.Image) v1.Image {
	return mutate.ConfigMediaType(mutate.MediaType(image, types.OCIManifestSchema1), types.OCIConfigJSON)
}

// Index returns an index of images and, as build tools add, an attestation.
func Index(images ...v1.Image) v1.ImageIndex {
	var children []mutate.IndexAddendum
	for _, image := range images {
		children = append(children, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: Must(image.ConfigFile()).Platform()}})
	}
	attestation := mutate.IndexAddendum{
		Add:        Image("unknown", nil, Layer(File("attestation", "{}"))),
		Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "unknown", Architecture: "unknown"}},
	}
	return mutate.AppendManifests(empty.Index, append(children, attestation)...)
}
