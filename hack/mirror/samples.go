package mirror

import (
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/builder/builder/pkg/imageref"
	"github.com/builder/builder/pkg/release"
)

// SampleApp is an image that no cluster needs.
const SampleApp imageref.Ref = "registry.example/app:v1"

// UpstreamImages names the images that builder itself may ask for.
func UpstreamImages(r release.Release) map[string]imageref.Ref {
	images := map[string]imageref.Ref{
		"pause":    imageref.Ref("registry.k8s.io/pause:" + r.Pause),
		"etcd":     imageref.Ref("registry.k8s.io/etcd:" + r.Etcd),
		"coredns":  imageref.Ref("registry.k8s.io/coredns/coredns:" + r.CoreDNS),
		"flannel":  imageref.Ref("ghcr.io/flannel-io/flannel:" + r.Flannel),
		"kube-vip": imageref.Ref("ghcr.io/kube-vip/kube-vip:" + r.KubeVIP),
		"vsphere":  imageref.Ref("registry.k8s.io/cloud-pv-vsphere/cloud-provider-vsphere:" + r.VSphere),
	}
	for _, name := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy"} {
		images[name] = imageref.Ref("registry.k8s.io/" + name + ":" + r.Kubernetes)
	}
	return images
}

// AddSamples publishes a few bytes under each name that the default release
// needs, and under SampleApp. None of it can boot.
func (m *Mirror) AddSamples() error {
	r := release.For(release.Default())
	architectures := []string{"amd64", "arm64"}
	images := UpstreamImages(r)
	images["app"] = SampleApp
	for name, ref := range images {
		var variants []v1.Image
		for _, architecture := range architectures {
			variants = append(variants, Image(architecture, []string{"/" + name},
				Layer(Dir("etc", 0o755), File("etc/base", "sample base for "+architecture)),
				Layer(File(name, "sample "+name+" for "+architecture))))
		}
		if err := m.Push(ref, Index(variants...)); err != nil {
			return err
		}
	}
	for _, architecture := range architectures {
		for _, download := range r.Downloads(architecture) {
			content := []byte("sample " + download.Name + " for " + architecture)
			if download.Name == release.CNIPlugins {
				content = Gzip(Tar(Dir("./", 0o755), File("./bridge", string(content))))
			}
			m.AddFile(download.URL, content)
		}
	}
	return nil
}
