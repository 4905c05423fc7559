//go:build lab

package lab

import (
	"archive/tar"
	"crypto/tls"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/builder/builder/hack/mirror"
	"github.com/builder/builder/pkg/imageref"
	"github.com/builder/builder/pkg/release"
)

const kubernetesVersion = "v1.34.3"

// flannelPlugin is an image that upstream's flannel manifest needs, and builder's does not.
const flannelPlugin imageref.Ref = "ghcr.io/flannel-io/flannel-cni-plugin:v1.9.1-flannel3"

// usualFlannel is a manifest in the shape of upstream's.
func usualFlannel() string {
	return fmt.Sprintf(peerFile("flannel.yaml"), flannelPlugin, mirror.UpstreamImages(release.For(kubernetesVersion))["flannel"])
}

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
		"pause":    mirror.Image("amd64", []string{"sleep", "2147483647"}, base),
		"etcd":     program("usr/local/bin/etcd", part("etcd", "etcd")),
		"coredns":  program("coredns", part("coredns", "coredns"), "/coredns"),
		"flannel":  program("opt/bin/flanneld", part("flannel", "flanneld")),
		"kube-vip": program("kube-vip", part("kube-vip", "kube-vip"), "/kube-vip"),
		"vsphere":  program("controller-manager", part("vsphere", "controller-manager"), "/controller-manager"),
	}
	for name, ref := range mirror.UpstreamImages(r) {
		if images[name] == nil {
			images[name] = program("usr/local/bin/"+name, part("kubernetes", "bin/"+name))
		}
		mirror.Must(0, m.Push(ref, mirror.Index(images[name])))
	}
	mirror.Must(0, m.Push(flannelPlugin, mirror.Index(program("flannel", part("flannel-cni", "flannel")))))
	app := mirror.Image("amd64", []string{"sh", "-c", "hostname >/tmp/index.html; exec httpd -f -p 8080 -h /tmp"}, base)
	// containerd would also run the 386 image, which the node image leaves out.
	other := mirror.Layer(mirror.File("other", "another architecture"))
	mirror.Must(0, m.Push(mirror.SampleApp, mirror.Index(mirror.Image("386", nil, other), app, mirror.Image("arm64", nil, other))))

	for _, download := range r.Downloads("amd64") {
		if download.Name != release.CNIPlugins {
			m.AddFile(download.URL, mirror.Must(os.ReadFile(part("kubernetes", "bin/"+download.Name))))
			continue
		}
		m.AddFile(download.URL, mirror.Gzip(mirror.Tar(cniPlugins()...)))
	}
	return m
})

func cniPlugins() (plugins []mirror.Entry) {
	for _, name := range []string{"bridge", "host-local", "loopback", "portmap"} {
		plugins = append(plugins, fileFrom("./"+name, part("userland", "usr/lib/cni/"+name)))
	}
	return plugins
}

func publish(images map[imageref.Ref]v1.Image) {
	mirror.Must(0, upstream().Resume())
	defer upstream().Stop()
	for ref, image := range images {
		mirror.Must(0, upstream().Push(ref, mirror.Index(image)))
	}
}

const registryAddress = gateway + ":5000"

// openRegistry lets machines reach upstream, at registryAddress, until the test ends.
func openRegistry(t testing.TB) { serveUntilEnd(t, "5000", upstream()) }

// serveUntilEnd answers on the gateway, with TLS if there is a certificate.
func serveUntilEnd(t testing.TB, port string, handler http.Handler, certificates ...tls.Certificate) {
	listener := mirror.Must(net.Listen("tcp", gateway+":"+port))
	if len(certificates) > 0 {
		listener = tls.NewListener(listener, &tls.Config{Certificates: certificates})
	}
	server := &http.Server{Handler: handler}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { check(t, server.Close()) })
}

func fileFrom(name, path string) mirror.Entry {
	return mirror.File(name, string(mirror.Must(os.ReadFile(path))))
}

// userland is the layer that all images share: glibc, iptables and BusyBox.
var userland = sync.OnceValue(func() v1.Layer {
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
	for applet := range strings.FieldsSeq("sh cat cp hostname httpd mv sleep stat timeout wget") {
		entries = append(entries, mirror.Symlink("bin/"+applet, "busybox"))
	}
	for name := range strings.FieldsSeq("iptables iptables-save iptables-restore ip6tables ip6tables-save ip6tables-restore") {
		entries = append(entries, mirror.Symlink("usr/sbin/"+name, "xtables-nft-multi"))
	}
	return mirror.Layer(entries...)
})
