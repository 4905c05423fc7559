package config

import (
	"fmt"
	"net/netip"
)

type namedRange struct {
	field string
	cidr  netip.Prefix
}

func (c checker) checkNetworking() {
	network := c.Networking
	c.oneOf("networking.networkType", network.NetworkType, "flannel")
	if len(network.ClusterNetwork) > 1 {
		c.add("networking.clusterNetwork[1]", "only one range is supported", "keep one IPv4 range")
	}
	if len(network.ServiceNetwork) > 1 {
		c.add("networking.serviceNetwork[1]", "only one range is supported", "keep one IPv4 range")
	}
	pods := namedRange{"networking.clusterNetwork[0].cidr", network.ClusterNetwork[0].CIDR}
	services := namedRange{"networking.serviceNetwork[0]", network.ServiceNetwork[0]}
	if c.checkRange(pods) {
		c.checkHostPrefix(network.ClusterNetwork[0])
	}
	if c.checkRange(services) && (services.cidr.Bits() < 12 || services.cidr.Bits() > 28) {
		c.add(services.field, services.cidr.String()+" is not a size that Kubernetes takes for Services", "use a prefix from /12 to /28")
	}
	if c.has(services.field) {
		c.checkApart(services, pods)
	} else {
		c.checkApart(pods, services)
	}
	for i, machines := range network.MachineNetwork {
		r := namedRange{item("networking.machineNetwork", i) + ".cidr", machines.CIDR}
		c.checkRange(r)
		c.checkApart(r, pods, services)
	}
	if len(c.problems) == 0 {
		serverHost, _ := c.Server.HostPort()
		endpointHost, _ := c.Kubernetes.EndpointHostPort()
		c.checkApart(hostRange("server.url", serverHost), pods, services)
		c.checkApart(hostRange("kubernetes.endpoint", endpointHost), pods, services)
	}
}

// hostRange overlaps nothing if host is a name.
func hostRange(field, host string) namedRange {
	address, _ := netip.ParseAddr(host)
	return namedRange{field, netip.PrefixFrom(address, address.BitLen())}
}

func (c checker) checkRange(r namedRange) bool {
	switch {
	case !r.cidr.IsValid():
		c.add(r.field, "required", "write a CIDR such as 10.244.0.0/16")
	case !r.cidr.Addr().Is4():
		c.add(r.field, "only IPv4 is supported", "write an IPv4 CIDR")
	case r.cidr != r.cidr.Masked():
		c.add(r.field, r.cidr.String()+" is not the start of its range", "write "+r.cidr.Masked().String())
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

func (c checker) checkHostPrefix(network ClusterNetwork) {
	const field = "networking.clusterNetwork[0].hostPrefix"
	// The controller manager hands out at most 2^16 shares; a /30 holds no pod.
	low, high := network.CIDR.Bits(), min(network.CIDR.Bits()+16, 29)
	if low > high {
		c.add("networking.clusterNetwork[0].cidr", network.CIDR.String()+" is too small for pods", "use a range such as a /16")
	} else if network.HostPrefix < low || network.HostPrefix > high {
		c.add(field, fmt.Sprintf("/%d does not fit %s", network.HostPrefix, network.CIDR), fmt.Sprintf("use %d to %d", low, high))
	} else if room, nodes := 1<<(network.HostPrefix-low), c.ControlPlane.Replicas+c.ComputeReplicas(); nodes > room {
		c.add(field, fmt.Sprintf("%s has room for %d nodes, and the pools have %d", network.CIDR, room, nodes), "raise hostPrefix or widen cidr")
	}
}
