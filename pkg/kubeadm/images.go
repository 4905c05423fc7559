package kubeadm

import (
	"cmp"

	"github.com/builder/builder/pkg/config"
	"github.com/builder/builder/pkg/imageref"
)

// Images is what kubeadm will ask for.
type Images struct {
	Sandbox imageref.Ref
	// EveryNode has the sandbox image too.
	EveryNode    []imageref.Ref
	ControlPlane []imageref.Ref
}

// images follows kubeadm's own rules on the final document.
func (c *Cluster) images() (images Images, err error) {
	final := c.final
	repository := cmp.Or(final.ImageRepository, config.DefaultImageRepository)
	add := func(list *[]imageref.Ref, repository, name, tag string) {
		ref, parseErr := imageref.Parse(repository + "/" + name + ":" + tag)
		*list, err = append(*list, ref), cmp.Or(err, parseErr)
	}
	add(&images.EveryNode, repository, "pause", c.release.Pause)
	images.Sandbox = images.EveryNode[0]
	if !final.Proxy.Disabled {
		add(&images.EveryNode, repository, "kube-proxy", final.KubernetesVersion)
	}
	if !final.DNS.Disabled {
		// Only upstream keeps CoreDNS in a folder of its own.
		dnsRepository := cmp.Or(final.DNS.ImageRepository, repository)
		if dnsRepository == config.DefaultImageRepository {
			dnsRepository += "/coredns"
		}
		add(&images.EveryNode, dnsRepository, "coredns", cmp.Or(final.DNS.ImageTag, c.release.CoreDNS))
	}
	for _, name := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"} {
		add(&images.ControlPlane, repository, name, final.KubernetesVersion)
	}
	if local := final.Etcd.Local; final.Etcd.External == nil {
		add(&images.ControlPlane, cmp.Or(local.ImageRepository, repository), "etcd", cmp.Or(local.ImageTag, c.release.Etcd))
	}
	return images, err
}
