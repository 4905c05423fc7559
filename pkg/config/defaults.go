package config

import (
	"cmp"
	"net/netip"

	"github.com/builder/builder/pkg/nodeos"
)

// DefaultImageRepository is where kubeadm looks unless told otherwise.
const DefaultImageRepository = "registry.k8s.io"

func (c checker) applyDefaults() {
	c.OS.Name = cmp.Or(c.OS.Name, nodeos.Flatcar)
	c.OS.Channel = cmp.Or(c.OS.Channel, "stable")
	c.Kubernetes.ImageRepository = cmp.Or(c.Kubernetes.ImageRepository, DefaultImageRepository)

	network := &c.Networking
	network.NetworkType = cmp.Or(network.NetworkType, "flannel")
	if len(network.ClusterNetwork) == 0 {
		network.ClusterNetwork = []ClusterNetwork{{CIDR: netip.MustParsePrefix("10.244.0.0/16")}}
	}
	for i := range network.ClusterNetwork {
		if !c.has(item("networking.clusterNetwork", i) + ".hostPrefix") {
			network.ClusterNetwork[i].HostPrefix = 24
		}
	}
	if len(network.ServiceNetwork) == 0 {
		network.ServiceNetwork = []netip.Prefix{netip.MustParsePrefix("10.96.0.0/12")}
	}

	c.defaultPool("controlPlane", &c.ControlPlane, ControlPlane, "amd64")
	if c.Compute == nil {
		c.Compute = []Pool{{}}
	}
	for i := range c.Compute {
		c.defaultPool(item("compute", i), &c.Compute[i], Compute, c.ControlPlane.Architecture)
	}
}

func (c checker) defaultPool(field string, pool *Pool, name, architecture string) {
	pool.Name = canonicalPool(cmp.Or(pool.Name, name))
	pool.Architecture = cmp.Or(pool.Architecture, architecture)
	if !c.has(field + ".replicas") {
		pool.Replicas = 1
	}
}
