//go:build lab

package lab

import (
	"archive/tar"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/builder/builder/hack/mirror"
	"github.com/builder/builder/pkg/imageref"
	"github.com/builder/builder/pkg/release"
)

const kubernetesVersion = "v1.34.3"

// upstream holds the real programs under their upstream names. It is stopped,
// except while a cluster is being built.
var upstream = sync.OnceValue(func() *mirror.Mirror {
	m := mirror.Must(mirror.Start())
	defer m.Stop()
	r := release.For(kubernetesVersion)
	base := userland()
	program := func(path, from string, entrypoint ...string) v1.Image {
		return mirror.Image("amd64", entrypoint, base, mirror.Layer(fileFrom(path, from)))
	}
	images := map[string]v1.Image{
		"pause":              mirror.Image("amd64", []string{"sleep", "2147483647"}, base),
		"etcd":               program("usr/local/bin/etcd", part("etcd", "etcd")),
		"coredns":            program("coredns", part("coredns", "coredns"), "/coredns"),
		"flannel":            program("opt/bin/flanneld", part("flannel", "flanneld")),
		"flannel-cni-plugin": program("flannel", part("flannel-cni", "flannel")),
	}
	for name, ref := range mirror.UpstreamImages(r) {
		if images[name] == nil {
			images[name] = program("usr/local/bin/"+name, part("kubernetes", "bin/"+name))
		}
		mirror.Must(0, m.Push(ref, mirror.Index(images[name])))
	}
	// containerd would also run the 386 image, which the node image leaves out.
	other := mirror.Layer(mirror.File("other", "another architecture"))
	mirror.Must(0, m.Push(mirror.SampleApp, mirror.Index(mirror.Image("386", nil, other), app(base), mirror.Image("arm64", nil, other))))
	for _, ref := range []imageref.Ref{unusedImage, "docker.io/library/unpinned:v1"} {
		mirror.Must(0, m.Push(ref, mirror.Image("amd64", []string{string(ref)}, other)))
	}

	for _, download := range r.Downloads("amd64") {
		if download.Name != release.CNIPlugins {
			m.AddFile(download.URL, mirror.Must(os.ReadFile(part("kubernetes", "bin/"+download.Name))))
			continue
		}
		var plugins []mirror.Entry
		for _, name := range []string{"bridge", "host-local", "loopback", "portmap"} {
			plugins = append(plugins, fileFrom("./"+name, part("userland", "usr/lib/cni/"+name)))
		}
		m.AddFile(download.URL, mirror.Gzip(mirror.Tar(plugins...)))
	}
	return m
})

const unusedImage = "docker.io/library/unused:v1"

// app is a web server whose upper layers change what is below.
func app(base v1.Layer) v1.Image {
	return mirror.Image("amd64", []string{"sh", "-c", "hostname >/tmp/index.html; exec httpd -f -p 8080 -h /tmp"}, base,
		mirror.Layer(
			mirror.Dir("data", 0o755).Owned(7, 0o750), mirror.File("data/gone", ""), mirror.File("data/kept", "first"),
			mirror.File("data/opaque/hidden", "")),
		mirror.Layer(
			mirror.File("data/.wh.gone", ""), mirror.File("data/opaque/.wh..wh..opq", ""), mirror.File("data/opaque/new", ""),
			mirror.File("data/kept", "second"), mirror.File("data/kept", "the third"),
			mirror.HardLink("data/link", "data/kept").Owned(9, 0o4711)))
}

// appTree is what `stat` must see of app's /data.
const appTree = `/data 750 7
/data/kept 4711 9 2 9
/data/link 4711 9 2 9
/data/opaque 755 0
/data/opaque/new 755 0 1 0`

func fileFrom(name, path string) mirror.Entry {
	return mirror.File(name, string(mirror.Must(os.ReadFile(path))))
}

// userland is the layer that all images share: glibc, iptables and BusyBox.
func userland() v1.Layer {
	root := part("userland", "")
	var entries []mirror.Entry
	mirror.Must(0, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		name := strings.TrimPrefix(path, root+"/")
		if err != nil || path == root {
			return err
		}
		if name == "dev" || name == "var" || name == "usr/lib/cni" || name == "usr/share" || entry.Name() == "gconv" {
			return fs.SkipDir
		}
		target, _ := os.Readlink(path)
		member := mirror.Entry{Header: *mirror.Must(tar.FileInfoHeader(mirror.Must(entry.Info()), target))}
		if member.Name = name; member.Typeflag == tar.TypeReg {
			member.Content = mirror.Must(os.ReadFile(path))
		}
		entries = append(entries, member)
		return nil
	}))
	for applet := range strings.FieldsSeq("sh cp find hostname httpd sleep sort stat wget") {
		entries = append(entries, mirror.Symlink("bin/"+applet, "busybox"))
	}
	for name := range strings.FieldsSeq("iptables iptables-save iptables-restore ip6tables ip6tables-save ip6tables-restore") {
		entries = append(entries, mirror.Symlink("usr/sbin/"+name, "xtables-nft-multi"))
	}
	return mirror.Layer(entries...)
}
