package config

import (
	"fmt"
	"net/netip"
	"slices"
)

// On a routed platform, a machine cannot take an address by announcing it.
var (
	layer2Platforms = []string{"metal", "vmware", "qemu", "proxmoxve", "openstack", "kubevirt"}
	routedPlatforms = []string{"aws", "azure", "gcp", "hetzner", "digitalocean"}
)

func (c checker) checkVIP() {
	const field = "kubernetes.vip"
	vip := c.Kubernetes.VIP
	if owner, found := c.EndpointOwner(); found && c.ControlPlane.Replicas > 1 && !vip.IsValid() {
		c.warn("kubernetes.endpoint", "this is the address of "+owner.Name+", so the cluster stops when that host does", "set kubernetes.vip instead, or name a balancer")
	}
	if !vip.IsValid() {
		return
	}
	c.checkApart(hostRange(field, vip.String()), c.clusterRanges()...)
	switch {
	case slices.Contains(routedPlatforms, c.Platform):
		c.add(field, "on "+c.Platform+" a machine cannot announce an address", "remove it, and set kubernetes.endpoint to the cloud's load balancer")
	case !vip.IsGlobalUnicast():
		c.add(field, vip.String()+" cannot be shared", "use a free address in the control planes' network")
	case !slices.Contains(c.Networking.Families(), FamilyOf(vip)):
		c.add(field, fmt.Sprintf("it is %s, and the cluster is not", FamilyOf(vip)), "use an address of a family in networking.serviceNetwork")
	case !c.inMachineNetwork(vip):
		c.add(field, vip.String()+" is not in networking.machineNetwork", "use a free address in the control planes' network")
	}
	for _, host := range c.ControlPlane.Hosts {
		if len(host.Addresses) > 0 && !host.OnLink(vip) && len(c.problems) == 0 {
			c.add(field, vip.String()+" is not in a network of "+host.Name, "put every control plane in the address's network")
		}
	}
	host, port := c.Kubernetes.EndpointHostPort()
	if address, err := netip.ParseAddr(host); port != APIPort || err == nil && address != vip {
		c.add("kubernetes.endpoint", "this does not lead to "+netip.AddrPortFrom(vip, 6443).String(), "remove it, or give a DNS name of kubernetes.vip with that port")
	}
}

// EndpointOwner finds the control plane whose own address is the endpoint.
func (c *Config) EndpointOwner() (Host, bool) {
	endpoint, _ := c.Kubernetes.EndpointHostPort()
	for _, host := range c.ControlPlane.Hosts {
		if host.Name == endpoint || slices.ContainsFunc(host.Addresses, func(own netip.Prefix) bool { return own.Addr().String() == endpoint }) {
			return host, true
		}
	}
	return Host{}, false
}
