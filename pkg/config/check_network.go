package config

import (
	"fmt"
	"net/netip"
	"slices"
)

type namedRange struct {
	field string
	cidr  netip.Prefix
}

func named(field, suffix string, ranges []netip.Prefix) (all []namedRange) {
	for i, cidr := range ranges {
		all = append(all, namedRange{item(field, i) + suffix, cidr})
	}
	return all
}

func (c checker) podRanges() []namedRange {
	return named("networking.clusterNetwork", ".cidr", c.Networking.PodRanges())
}

func (c checker) serviceRanges() []namedRange {
	return named("networking.serviceNetwork", "", c.Networking.ServiceNetwork)
}

func (c checker) clusterRanges() []namedRange { return append(c.podRanges(), c.serviceRanges()...) }

func (c checker) checkNetworking() {
	network := c.Networking
	c.oneOf("networking.networkType", network.NetworkType, Flannel, NoPodNetwork)
	if network.NetworkType == NoPodNetwork && len(c.Manifests) == 0 {
		c.warn("networking.networkType", "nodes stay NotReady until a pod network runs", "list its manifest under `manifests`, so that its images are embedded")
	}
	if network.NetworkType == Flannel && !c.Kubernetes.KubeProxy {
		c.warn("kubernetes.kubeProxy", "flannel does not replace kube-proxy, so Services will not work", "turn it on, or bring a replacement under `manifests`")
	}
	pods, services := c.podRanges(), c.serviceRanges()
	for i, r := range pods {
		if c.checkRange(r, pods[:i]) {
			c.checkHostPrefix(item("networking.clusterNetwork", i), network.ClusterNetwork[i])
		}
		if !c.has("networking.serviceNetwork") {
			c.checkApart(r, services...)
		}
	}
	for i, r := range services {
		if rules := rulesOf[FamilyOf(r.cidr.Addr())]; c.checkRange(r, services[:i]) && (r.cidr.Bits() < rules.widestServices || r.cidr.Bits() > rules.narrowestServices) {
			c.add(r.field, r.cidr.String()+" is not a size that Kubernetes takes for Services", fmt.Sprintf("use a prefix from /%d to /%d", rules.widestServices, rules.narrowestServices))
		}
		if c.has("networking.serviceNetwork") {
			c.checkApart(r, pods...)
		}
	}
	for _, r := range named("networking.machineNetwork", ".cidr", network.MachineRanges()) {
		c.checkRange(r, nil)
		c.checkApart(r, c.clusterRanges()...)
	}
	if len(c.problems) == 0 {
		c.checkFamilies()
		serverHost, _ := c.Server.HostPort()
		endpointHost, _ := c.Kubernetes.EndpointHostPort()
		c.checkApart(hostRange("server.url", serverHost), c.clusterRanges()...)
		if !c.Kubernetes.VIP.IsValid() {
			c.checkApart(hostRange("kubernetes.endpoint", endpointHost), c.clusterRanges()...)
		}
	}
}

func (c checker) checkFamilies() {
	network := c.Networking
	c.checkHasFamilies("networking.clusterNetwork", network.PodRanges(), "range")
	if len(network.ClusterNetwork) > len(network.ServiceNetwork) {
		c.add("networking.serviceNetwork", "it has one family, and clusterNetwork has two", "give both a range of each family")
	}
	if len(network.MachineNetwork) > 0 {
		c.checkHasFamilies("networking.machineNetwork", network.MachineRanges(), "range")
	}
}

// checkHasFamilies: the API server stops if its address is not of the first
// Service range's family, and pods need a node address of each.
func (c checker) checkHasFamilies(field string, ranges []netip.Prefix, what string) {
	for _, family := range c.Networking.Families() {
		if !slices.Contains(familiesOf(ranges), family) {
			c.add(field, fmt.Sprintf("there is no %s %s, and the cluster has %[1]s Services", family, what),
				fmt.Sprintf("add one, or take %s out of networking.serviceNetwork", family))
		}
	}
}

// hostRange overlaps nothing if host is a name.
func hostRange(field, host string) namedRange {
	address, _ := netip.ParseAddr(host)
	return namedRange{field, netip.PrefixFrom(address, address.BitLen())}
}

// checkRange also refuses a range of the family of an earlier one.
func (c checker) checkRange(r namedRange, earlier []namedRange) bool {
	family := FamilyOf(r.cidr.Addr())
	switch {
	case !r.cidr.IsValid():
		c.add(r.field, "required", "write a CIDR such as 10.244.0.0/16")
	case r.cidr.Addr().Is4In6():
		c.add(r.field, r.cidr.String()+" is IPv4 written as IPv6", "write it as IPv4")
	case r.cidr != r.cidr.Masked():
		c.add(r.field, r.cidr.String()+" is not the start of its range", "write "+r.cidr.Masked().String())
	case slices.ContainsFunc(earlier, func(other namedRange) bool { return FamilyOf(other.cidr.Addr()) == family }):
		c.add(r.field, fmt.Sprintf("this is a second %s range", family), "keep one range of each family")
	default:
		return true
	}
	return false
}

func (c checker) checkApart(r namedRange, others ...namedRange) {
	for _, other := range others {
		if r.cidr.Overlaps(other.cidr) {
			c.add(r.field, fmt.Sprintf("%s overlaps %s (%s)", r.cidr, other.field, other.cidr), "move one of the two")
		}
	}
}

func (c checker) checkHostPrefix(field string, network ClusterNetwork) {
	rules := rulesOf[FamilyOf(network.CIDR.Addr())]
	// The controller manager hands out at most 2^16 shares.
	low, high := network.CIDR.Bits(), min(network.CIDR.Bits()+16, rules.longestHostPrefix)
	if low > high {
		c.add(field+".cidr", network.CIDR.String()+" is too small for pods", fmt.Sprintf("use a range such as a /%d", rules.pods.Bits()))
	} else if network.HostPrefix < low || network.HostPrefix > high {
		c.add(field+".hostPrefix", fmt.Sprintf("/%d does not fit %s", network.HostPrefix, network.CIDR), fmt.Sprintf("use %d to %d", low, high))
	} else if room, nodes := 1<<(network.HostPrefix-low), c.ControlPlane.Replicas+c.ComputeReplicas(); nodes > room {
		c.add(field+".hostPrefix", fmt.Sprintf("%s has room for %d nodes, and the pools have %d", network.CIDR, room, nodes), "raise hostPrefix or widen cidr")
	}
}
