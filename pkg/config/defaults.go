package config

import (
	"cmp"
	"net/netip"

	"github.com/builder/builder/pkg/nodeos"
)

// DefaultImageRepository is where kubeadm looks unless told otherwise.
const DefaultImageRepository = "registry.k8s.io"

func (c checker) applyDefaults() {
	c.Platform = cmp.Or(c.Platform, "metal")
	c.OS.Name = cmp.Or(c.OS.Name, nodeos.Flatcar)
	c.OS.Channel = cmp.Or(c.OS.Channel, "stable")
	c.Kubernetes.ImageRepository = cmp.Or(c.Kubernetes.ImageRepository, DefaultImageRepository)
	c.Kubernetes.KubeProxy = c.Kubernetes.KubeProxy || !c.has("kubernetes.kubeProxy")
	c.defaultNetworking()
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
		pool.Replicas = max(1, len(pool.Hosts))
	}
}

// defaultNetworking gives the ranges that are left out the families of those that are set.
func (c checker) defaultNetworking() {
	network := &c.Networking
	network.NetworkType = cmp.Or(network.NetworkType, Flannel)
	families := familiesOf(network.ServiceNetwork)
	for _, ranges := range [][]netip.Prefix{network.PodRanges(), network.MachineRanges(), {netip.MustParsePrefix("0.0.0.0/0")}} {
		if len(families) == 0 {
			families = familiesOf(ranges)
		}
	}
	noPods, noServices := len(network.ClusterNetwork) == 0, len(network.ServiceNetwork) == 0
	for _, family := range families {
		if noPods {
			network.ClusterNetwork = append(network.ClusterNetwork, ClusterNetwork{CIDR: rulesOf[family].pods})
		}
		if noServices {
			network.ServiceNetwork = append(network.ServiceNetwork, rulesOf[family].services)
		}
	}
	for i, pods := range network.ClusterNetwork {
		if !c.has(item("networking.clusterNetwork", i) + ".hostPrefix") {
			network.ClusterNetwork[i].HostPrefix = rulesOf[FamilyOf(pods.CIDR.Addr())].hostPrefix
		}
	}
}
