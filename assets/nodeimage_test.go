package assets_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/klauspost/compress/zstd"

	"github.com/builder/builder/hack/fixture"
	"github.com/builder/builder/hack/mirror"
)

func unzstd(packed string) string {
	return string(mirror.Must(mirror.Must(zstd.NewReader(nil)).DecodeAll([]byte(packed), nil)))
}

func TestNodeImageHoldsEachLayerOnceWhateverItsPacking(t *testing.T) {
	site := fixture.New(t)
	zstdLayer, plainLayer := mirror.ZstdLayer(mirror.File("d/z", "in a zstd layer")), mirror.PlainLayer(mirror.File("d/p", "in a plain layer"))
	site.Check(site.Upstream.Push("registry.example/one:v1", mirror.Image("amd64", nil, zstdLayer, plainLayer)))
	site.Check(site.Upstream.Push("registry.example/two:v1", mirror.Image("amd64", nil, plainLayer, zstdLayer)))
	site.Build("compute: []\nimages: [registry.example/one:v1, registry.example/two:v1]")

	path := nodeImages(site)[0]
	image := site.Read(path)
	for _, text := range []string{"in a zstd layer", "in a plain layer", "sample base for amd64", "sample kubelet for amd64", "sample cni-plugins for amd64", "kubelet_exec_t"} {
		if count := strings.Count(image, text); count != 1 {
			t.Errorf("the node image holds %q %d times", text, count)
		}
	}
	if unzstd(site.Read(path+".zst")) != image {
		t.Error("the download is not the image")
	}
}

func TestEachPartDownloadsAlone(t *testing.T) {
	site := fixture.New(t)
	// It holds what looks like the start of a part, in every block.
	nested := mirror.Layer(mirror.File("nested", strings.Repeat(string(mirror.Tar(mirror.File("a", "")))[:512], 5000)))
	site.Check(site.Upstream.Push("registry.example/nested:v1", mirror.Image("amd64", nil, nested)))
	site.Build("compute: []\nimages: [registry.example/nested:v1]")

	download, programs, layers := site.Read(nodeImages(site)[0]+".zst"), 0, 0
	for line := range strings.Lines(onNode(t, site, "control-plane")["/etc/builder/parts.txt"]) {
		var name, plainSum, packedSum string
		var offset, size int
		mirror.Must(fmt.Sscan(line, &name, &plainSum, &packedSum, &offset, &size))
		packed := download[offset:][:size]
		plain := unzstd(packed)
		if got := fmt.Sprintf("%x %x", sha256.Sum256([]byte(plain)), sha256.Sum256([]byte(packed))); got != plainSum+" "+packedSum {
			t.Errorf("%s hashes to %s", line, got)
		}
		if strings.HasPrefix(name, "layer-") && strings.HasPrefix(plain, "fs\x00") {
			layers++
		} else if strings.HasPrefix(name, "program-") && strings.Contains(plain, "sample "+strings.TrimPrefix(name, "program-")) {
			programs++
		}
	}
	// Eight images on one base, and the nested one.
	if programs != 4 || layers != 10 {
		t.Errorf("found %d programs and %d layers", programs, layers)
	}
}

func TestABadLayerFailsTheBuild(t *testing.T) {
	whole := mirror.Tar(mirror.File("a", strings.Repeat("x", 5000)))
	for want, layer := range map[string]v1.Layer{
		"not a file in this layer": mirror.Layer(mirror.HardLink("a", "absent")),
		"unexpected EOF":           mirror.PackedLayer(mirror.Gzip(whole[:2000])),
		"wrong content":            misnamed{mirror.Layer(mirror.File("a", ""))},
	} {
		t.Run(want, func(t *testing.T) {
			site := fixture.New(t)
			site.Check(site.Upstream.Push("registry.example/bad:v1", mirror.Image("amd64", nil, layer)))
			err := site.TryBuild("images: [registry.example/bad:v1]")
			if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "registry.example/bad:v1") {
				t.Errorf("got %v", err)
			}
			if left := mirror.Must(filepath.Glob(site.Dir.Path("node-images/*"))); left != nil {
				t.Errorf("it left %v", left)
			}
		})
	}
}

// misnamed is a layer that does not decompress to what its image's config says.
type misnamed struct{ v1.Layer }

func (misnamed) DiffID() (v1.Hash, error) { return v1.NewHash("sha256:" + strings.Repeat("0", 64)) }

func TestALayerIsDecompressedOnce(t *testing.T) {
	site := fixture.New(t)
	decompressed := func() map[string]os.FileInfo {
		found := map[string]os.FileInfo{}
		for _, path := range mirror.Must(filepath.Glob(filepath.Join(site.CacheDir, "layers/sha256/*"))) {
			// An open file keeps its inode from being used again.
			file := mirror.Must(os.Open(path))
			t.Cleanup(func() { file.Close() })
			found[path] = mirror.Must(file.Stat())
		}
		return found
	}
	site.Build("compute: []")
	before := decompressed()
	site.Build("images: [" + string(mirror.SampleApp) + "]\ncompute: [{name: one}, {name: two, images: ['registry.k8s.io/etcd:3.6.5-0']}]")
	after := decompressed()
	if len(before) != 9 || len(after) != 10 || len(nodeImages(site)) != 4 {
		t.Fatalf("%d layers, then %d, in %d node images", len(before), len(after), len(nodeImages(site)))
	}
	for path, first := range before {
		if !os.SameFile(first, after[path]) || !first.ModTime().Equal(after[path].ModTime()) {
			t.Errorf("%s was written again", path)
		}
	}
}
