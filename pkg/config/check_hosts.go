package config

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
)

var bondModes = []string{"active-backup", "802.3ad", "balance-rr", "balance-xor", "balance-tlb", "balance-alb", "broadcast"}

// hostChecker knows who has each name, MAC and address, across all pools.
type hostChecker struct {
	checker
	owners  map[string]string
	cluster []namedRange
}

func (c checker) checkHosts() {
	h := hostChecker{c, map[string]string{}, c.clusterRanges()}
	if vip := c.Kubernetes.VIP; vip.IsValid() {
		h.claim("kubernetes.vip", vip.String())
	}
	for i, pool := range c.Pools() {
		field := "controlPlane.hosts"
		if i > 0 {
			field = item("compute", i-1) + ".hosts"
		}
		for j := range pool.Hosts {
			h.checkHost(item(field, j), &pool.Hosts[j])
		}
		if j := slices.IndexFunc(pool.Hosts, func(host Host) bool { return len(host.Addresses) > 0 && len(host.Gateway) == 0 }); j >= 0 {
			c.warn(item(field, j), "this host has no gateway; the cluster needs none, but some add-ons look for a default route", "add a gateway if the network has one")
		}
	}
}

func (h hostChecker) claim(field, value string) {
	if owner, taken := h.owners[value]; taken {
		h.add(field, fmt.Sprintf("%s is taken by %s on line %d", value, owner, h.problem(owner, "", "").Line), "give each host its own")
		return
	}
	h.owners[value] = field
}

func (h hostChecker) checkHost(field string, host *Host) {
	if host.Name = normalHost(host.Name); h.required(field+".name", host.Name, "name the host, as in cp-1") {
		if !isDNSName(host.Name) || len(host.Name) > 63 || host.Name == "localhost" {
			h.add(field+".name", fmt.Sprintf("%q is not a valid name for a node", host.Name), "use up to 63 letters, digits, dots and inner hyphens")
		}
		h.claim(field+".name", host.Name)
	}
	h.checkCards(field, host)
	h.checkAddresses(field, *host)
	h.checkGateways(field+".gateway", *host)
	for i, nameserver := range host.Nameservers {
		if !nameserver.IsValid() {
			h.add(item(field+".nameservers", i), "this entry is empty", "fill it in or remove it")
		}
	}
	if host.VLAN < 0 || host.VLAN > 4094 {
		h.add(field+".vlan", fmt.Sprint(host.VLAN, " is not a VLAN's ID"), "use 1 to 4094")
	}
	if host.MTU != 0 && (host.MTU < 1280 || host.MTU > 65535) {
		h.add(field+".mtu", fmt.Sprint(host.MTU, " is out of range"), "use 1280 to 65535")
	}
}

func (h hostChecker) checkCards(field string, host *Host) {
	if bond := &host.Bond; len(bond.MACs) > 1 {
		host.MAC, bond.Mode = cmp.Or(host.MAC, bond.MACs[0]), cmp.Or(bond.Mode, bondModes[0])
		h.oneOf(field+".bond.mode", bond.Mode, bondModes...)
		for i, mac := range bond.MACs {
			h.claim(item(field+".bond.macs", i), string(mac))
		}
	} else if len(bond.MACs) == 1 || bond.Mode != "" {
		h.add(field+".bond.macs", "a bond needs two cards or more", "list every card of the bond, the host's mac too if it is one")
	}
	if h.required(field+".mac", string(host.MAC), "give the address of the host's network card") && !slices.Contains(host.Bond.MACs, host.MAC) {
		h.claim(field+".mac", string(host.MAC))
	}
}

func (h hostChecker) checkAddresses(field string, host Host) {
	if field += ".addresses"; len(host.Addresses) == 0 {
		return
	}
	for _, r := range named(field, "", host.Addresses) {
		switch address := r.cidr.Addr(); {
		case !r.cidr.IsValid():
			return
		case !address.IsGlobalUnicast() || address.Is4In6():
			h.add(r.field, address.String()+" cannot be a node's address", "use one of the site's network")
		case r.cidr == r.cidr.Masked() && r.cidr.Bits() < address.BitLen()-1:
			h.add(r.field, r.cidr.String()+" is the network itself", "write the host's own address before the slash")
		}
		h.claim(r.field, r.cidr.Addr().String())
		h.checkApart(r, h.cluster...)
	}
	h.checkHasFamilies(field, host.Addresses, "address")
	for _, family := range h.Networking.Families() {
		if !h.NodeAddress(host, family).IsValid() {
			h.add(field, fmt.Sprintf("no %s address is in networking.machineNetwork", family), "correct the address, or add its network there")
		}
	}
}

// NodeAddress returns the static address with which a host joins, if it has one.
func (c *Config) NodeAddress(host Host, family Family) netip.Addr {
	for _, own := range host.Addresses {
		if FamilyOf(own.Addr()) == family && c.inMachineNetwork(own.Addr()) {
			return own.Addr()
		}
	}
	return netip.Addr{}
}

// inMachineNetwork is true of any address if the config has no such network.
func (c *Config) inMachineNetwork(address netip.Addr) bool {
	networks := c.Networking.MachineNetwork
	return len(networks) == 0 || slices.ContainsFunc(networks, func(network MachineNetwork) bool { return network.CIDR.Contains(address) })
}

// OnLink tells whether the host reaches address without a router.
func (h Host) OnLink(address netip.Addr) bool {
	return slices.ContainsFunc(h.Addresses, func(own netip.Prefix) bool { return own.Contains(address) })
}

func (h hostChecker) checkGateways(field string, host Host) {
	if slices.ContainsFunc(host.Addresses, func(own netip.Prefix) bool { return !own.IsValid() }) {
		return
	}
	for i, gateway := range host.Gateway {
		switch family := FamilyOf(gateway); {
		case h.faulty[item(field, i)]:
		case !slices.Contains(familiesOf(host.Addresses), family):
			h.add(field, fmt.Sprintf("the host has no static %s address", family), "add one under addresses, or leave the gateway to DHCP")
		case i > 1 || i == 1 && FamilyOf(host.Gateway[0]) == family:
			h.add(field, "there are two gateways of one family", "keep one of each")
		case !host.OnLink(gateway) && !gateway.IsLinkLocalUnicast():
			h.add(field, gateway.String()+" is in none of the host's networks", "correct it, or the prefix length in addresses")
		}
	}
}
