//go:build lab

package lab

import (
	"archive/tar"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	. "github.com/builder/builder/hack/mirror"
	"github.com/builder/builder/pkg/imageref"
)

// awkwardImages have all that a layer can hold, in each packing.
func awkwardImages(t testing.TB) map[imageref.Ref]v1.Image {
	image := func(layers ...v1.Layer) v1.Image {
		return OCI(Image("amd64", nil, append([]v1.Layer{userland()}, layers...)...))
	}
	images := map[imageref.Ref]v1.Image{"registry.example/sparse:v1": image(sparseLayer(t))}
	for seed, packing := range []struct {
		name  string
		layer func(...Entry) v1.Layer
	}{{"gzip", Layer}, {"zstd", ZstdLayer}, {"plain", PlainLayer}} {
		var layers []v1.Layer
		random, wasFile := rand.New(rand.NewPCG(uint64(seed), 0)), map[string]bool{}
		for _, entries := range awkwardLayers() {
			// Packings must not share a layer, or only the first would be read.
			layers = append(layers, packing.layer(append(append(entries, File(packing.name, "")), randomEntries(random, wasFile)...)...))
		}
		images[imageref.Ref("registry.example/"+packing.name+":v1")] = image(layers...)
	}
	// One layer on three parents: the first two give its implicit directory the same attributes.
	shared := Layer(File("home/app/shared", "content"))
	for i, owner := range []int{7, 7, 8} {
		images[imageref.Ref(fmt.Sprintf("registry.example/shared:v%d", i))] = image(Layer(Dir("home/app", 0).Owned(owner, 0o750), File("which", fmt.Sprint(i))), shared)
	}
	return images
}

// netRaw is the file capability cap_net_raw+ep.
const netRaw = "\x01\x00\x00\x02\x00\x20\x00\x00" + "\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00"

// acl lets one more user read.
func acl(user uint32) string {
	encoded := binary.LittleEndian.AppendUint32(nil, 2)
	for _, entry := range [][3]uint32{{0x01, 7, ^uint32(0)}, {0x02, 4, user}, {0x04, 5, ^uint32(0)}, {0x10, 7, ^uint32(0)}, {0x20, 0, ^uint32(0)}} {
		encoded = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(encoded, entry[0]|entry[1]<<16), entry[2])
	}
	return string(encoded)
}

func at(modified time.Time, entry Entry) Entry {
	entry.ModTime, entry.Format = modified, tar.FormatPAX
	return entry
}

func awkwardLayers() [][]Entry {
	many := map[string]string{"user.large": strings.Repeat("x", 2000), "user.\"odd\\ name\n": "\x00\"\\\n0x"}
	for i := range 30 {
		many["user."+strings.Repeat(string(rune('z'-i%26)), 1+i*7%11)] = fmt.Sprint(i)
	}
	long := strings.Repeat("long/", 60) + strings.Repeat("n", 255)
	return [][]Entry{{
		Dir("./", 0o700), Dir("data", 0).Owned(7, 0o750).WithXattrs(map[string]string{"user.dir": "below"}),
		File("data/gone", ""), File("data/gone-dir/file", ""), File("data/kept", "first"), File("data/opaque/hidden", ""),
		File("data/to-dir", ""), File("data/to-file/file", ""), Symlink("data/to-real", "/etc"),
		Dir("data/group", 0).Owned(8, 0o2775), File("data/group/implicit/file", ""), Dir("data/sticky", 0o1777), Dir("data/shut", 0),
		Dir("data/acl", 0o750).WithXattrs(map[string]string{"system.posix_acl_default": acl(9), "system.posix_acl_access": acl(10)}),
		File("data/acl/inherits", "").Owned(0, 0o640), File("data/acl/implicit/file", ""), Symlink("data/acl/link", "inherits"),
		File("data/setuid", "s").Owned(9, 0o6755), File("data/far-owner", "").Owned(3_000_000_000, 0o600),
		File("data/capable", "c").Owned(9, 0o755).WithXattrs(map[string]string{"security.capability": netRaw}),
		File("data/xattrs", "").WithXattrs(many), File("data/ignored", "").WithXattrs(map[string]string{"trusted.overlay.redirect": "/etc", "com.apple.note": "n"}),
		Symlink("data/owned-link", "nowhere").Owned(9, 0o777).WithXattrs(map[string]string{"user.refused": "r", "security.note": "n"}), HardLink("data/same-link", "data/owned-link"),
		Device("data/null", tar.TypeChar, 1, 3), Device("data/disk", tar.TypeBlock, 259, 70000).Owned(6, 0o660), Device("data/fifo", tar.TypeFifo, 0, 0),
		File("data/"+long, "l"), Symlink("data/long-link", long), HardLink("data/z-long", "data/"+long),
		File("data/-é \\\"\n\xff*", "").WithXattrs(map[string]string{"user.a": "b"}), File("xattrs", "a name that parts use"), File("data/.hidden", ""),
		at(time.Unix(1e9, 123456789), File("data/exact é\xff", "")), at(time.Unix(1e9, 1), File("data/exact é", "")),
		at(time.Unix(-5, 0), File("data/ancient", "")), at(time.Unix(5e9, 0), File("data/future", "")), at(time.Unix(1e9, 0), Dir("data/dated", 0o755)), File("data/dated/file", ""),
	}, {
		File("data/.wh.gone", ""), File("data/.wh.gone-dir", ""), File("data/.wh.never-was", ""), File("data/opaque/new", ""), File("data/opaque/.wh..wh..opq", ""),
		File("data/dated/.wh..wh..opq", ""), Dir("data/to-dir", 0o711), File("data/to-file", "now a file"), File("data/to-real/file", ""),
		File("data/kept", "second"), HardLink("data/old", "data/kept"), File("data/kept", "third"), HardLink("data/link", "./data/kept").Owned(9, 0o4711),
		File("data/twice/file", ""), File("data/twice", "a file after all"), File("data/again", ""), Dir("data/again", 0o700), Dir("data/again", 0).Owned(5, 0o755),
		File("data/group/more/file", ""), File("data/acl/more", ""), File("data/sticky/file", ""),
		File("data/relinked", "").WithXattrs(map[string]string{"security.capability": netRaw}), HardLink("data/relinked-too", "data/relinked"),
		File("../../data/escapes", ""), File("/data/absolute", ""), Symlink("data/up", "/../../data/beyond"), File("data/up/file", ""),
	}, {
		File("data/gone", "back"), File("data/gone-dir/other", ""), File("data/opaque/newer", ""), File("data/.wh.link", ""),
	}}
}

// randomEntries fills a hundred folders from few names, so that entries meet
// each other and those of the layers below. containerd takes them all.
func randomEntries(random *rand.Rand, wasFile map[string]bool) (entries []Entry) {
	for room := range 100 {
		// In one layer a path is a directory throughout, or never.
		isDir, whitedOut := map[string]bool{}, map[string]bool{}
		var files []string
	next:
		for range 8 {
			name := fmt.Sprintf("random/%d", room)
			for depth := random.IntN(3); depth >= 0; depth-- {
				name = path.Join(name, string(rune('a'+random.IntN(3))))
				dir, known := isDir[name]
				if !known {
					dir = depth > 0 || random.IntN(3) == 0
					isDir[name], whitedOut[name] = dir, !dir && random.IntN(3) == 0
				}
				if depth > 0 && !dir || known && whitedOut[name] {
					continue next
				}
				// containerd cannot look up an implicit directory through what is a file below.
				if parent := path.Dir(name); dir && (wasFile[parent] || wasFile[path.Dir(parent)]) {
					entries = append(entries, Dir(name, 0o755))
				}
				wasFile[name] = wasFile[name] || !dir
			}
			entry, xattrs := File(name, fmt.Sprint(random.Int())), map[string]string{fmt.Sprint("user.", random.IntN(2)): fmt.Sprint(random.Int())}
			switch kind := random.IntN(6); {
			case whitedOut[name]:
				entry = File(path.Dir(name)+"/.wh."+path.Base(name), "")
			case isDir[name] && kind == 0:
				entry = File(name+"/.wh..wh..opq", "")
			case isDir[name]:
				if entry = Dir(name, 0); kind == 1 {
					xattrs["system.posix_acl_default"] = acl(uint32(room))
				}
			case kind == 0:
				entry = Symlink(name, fmt.Sprintf("/random/%d/%c", random.IntN(100), 'a'+random.IntN(3)))
			case kind == 1:
				entry = Device(name, tar.TypeChar, 1, random.Int64N(9))
			case kind == 2 && len(files) > 0 && files[0] != name:
				entry = HardLink(name, files[0])
			case kind == 3:
				xattrs["security.capability"] = netRaw
			case kind == 4:
				xattrs["system.posix_acl_access"] = acl(uint32(room))
			}
			if !isDir[name] && !whitedOut[name] {
				files = append(files, name)
			}
			if entry = entry.Owned(random.IntN(3), random.Int64N(0o10000)); random.IntN(2) == 0 {
				entry = entry.WithXattrs(xattrs)
			}
			entries = append(entries, at(time.Unix(random.Int64N(1e9), 0), entry))
		}
	}
	return entries
}

// sparseLayer comes from GNU tar, as Go writes no sparse files.
func sparseLayer(t testing.TB) v1.Layer {
	dir := t.TempDir()
	holes := Must(os.Create(filepath.Join(dir, "holes")))
	Must(holes.WriteAt([]byte("middle"), 1<<20))
	check(t, holes.Truncate(3<<20))
	check(t, holes.Close())
	write(t, filepath.Join(dir, "later"), "after the holes")
	return PackedLayer(Must(exec.Command("tar", "--create", "--gzip", "--sparse", "--sort=name", "--mtime=@1", "--format=posix", "-C", dir, ".").Output()))
}
