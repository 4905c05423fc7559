//go:build lab

package lab

import (
	"archive/tar"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/builder/builder/hack/mirror"
	"github.com/builder/builder/pkg/assetdir"
	"github.com/builder/builder/pkg/cache"
	"github.com/builder/builder/pkg/imageref"
	"github.com/builder/builder/pkg/lockfile"
	"github.com/builder/builder/pkg/oci"
	"github.com/builder/builder/pkg/release"
)

func (b bench) cache() *cache.Cache { return mirror.Must(cache.New(b.dir.Path("cache"))) }

func (b bench) images(pool string) map[imageref.Ref]oci.Image {
	var refs []imageref.Ref
	check(b.t, json.Unmarshal([]byte(run(b.t, b.builder("images", "list", "--pool", pool, "-o", "json"))), &refs))
	lock, store, images := mirror.Must(lockfile.Load(b.dir)), b.cache(), map[imageref.Ref]oci.Image{}
	for _, ref := range refs {
		images[ref] = mirror.Must(store.Image(lock.Images[ref], "amd64"))
	}
	return images
}

// layers has each layer of a pool once, the largest first.
func (b bench) layers(pool string) []oci.Layer {
	layers := map[v1.Hash]oci.Layer{}
	for _, image := range b.images(pool) {
		for _, layer := range image.Layers {
			layers[layer.Digest] = layer
		}
	}
	return slices.SortedFunc(maps.Values(layers), func(a, b oci.Layer) int { return int(b.Size - a.Size) })
}

// programs has each download's file by its name.
func (b bench) programs() map[string]string {
	lock, paths := mirror.Must(lockfile.Load(b.dir)), map[string]string{}
	for _, download := range release.For(kubernetesVersion).Downloads("amd64") {
		paths[download.Name] = b.cache().BlobPath(lock.Files[download.URL])
	}
	return paths
}

// unpacked counts what the control plane's layers hold.
func (b bench) unpacked() (bytes, entries int64) {
	for _, layer := range b.layers("control-plane") {
		file := mirror.Must(os.Open(mirror.Must(b.cache().LayerTar(b.t.Context(), layer))))
		archive := tar.NewReader(file)
		for header, err := archive.Next(); err == nil; header, err = archive.Next() {
			bytes, entries = bytes+header.Size, entries+1
		}
		file.Close()
	}
	return bytes, entries
}

func (b bench) describeInput() string {
	var packed int64
	for _, layer := range b.layers("control-plane") {
		packed += layer.Size
	}
	bytes, entries := b.unpacked()
	return fmt.Sprintf("%d images, %d MB of gzip, %d MB in %d files", len(b.images("control-plane")), packed/1e6, bytes/1e6, entries)
}

// hostTar makes a tar file once, where `builder serve` serves it, and returns its path.
func (b bench) hostTar(name string, fill func(add func(mirror.Entry))) string {
	path := b.dir.Path(assetdir.NodeImage(fmt.Sprintf("%x", sha256.Sum256([]byte(name)))))
	if _, err := os.Stat(path); err == nil {
		return path
	}
	file := mirror.Must(os.Create(path))
	defer file.Close()
	archive := tar.NewWriter(file)
	fill(func(entry mirror.Entry) { entry.AddTo(archive) })
	check(b.t, archive.Close())
	return path
}

// archive is a pool's images for `ctr images import`.
func (b bench) archive(pool string) string {
	return b.hostTar(pool, func(add func(mirror.Entry)) {
		index := v1.IndexManifest{SchemaVersion: 2}
		addBlob := func(digest v1.Hash) { add(fileFrom("blobs/sha256/"+digest.Hex, b.cache().BlobPath(digest))) }
		for ref, image := range b.images(pool) {
			top := image.Documents[0].Descriptor
			top.Annotations = map[string]string{"io.containerd.image.name": string(ref)}
			index.Manifests = append(index.Manifests, top)
			for _, document := range image.Documents {
				addBlob(document.Digest)
			}
		}
		for _, layer := range b.layers(pool) {
			addBlob(layer.Digest)
		}
		add(mirror.File("index.json", string(mirror.Must(json.Marshal(index)))))
		add(mirror.File("oci-layout", `{"imageLayoutVersion":"1.0.0"}`))
	})
}

// programsArchive unpacks under /opt.
func (b bench) programsArchive() string {
	return b.hostTar("programs", func(add func(mirror.Entry)) {
		for name, path := range b.programs() {
			if name != release.CNIPlugins {
				add(fileFrom("bin/"+name, path))
			}
		}
		for _, plugin := range cniPlugins() {
			plugin.Name = filepath.Join("cni/bin", plugin.Name)
			add(plugin)
		}
	})
}
