package hostnet

import "fmt"

const networkdPrefix = "/etc/systemd/network/10-builder-"

// networkdFiles stacks the card or the bond, then the VLAN. The top one gets the addresses.
func (h host) networkdFiles() (files []File) {
	// A bond or a VLAN has its card's address too, but another type.
	top := h.network("card", "MACAddress="+string(h.MAC), "Type=ether")
	if h.isBonded() {
		for i, mac := range h.Bond.MACs {
			card := h.network(fmt.Sprint("card", i), "PermanentMACAddress="+string(mac), "Type=ether")
			card.add("Bond=%s", bondName)
			files = append(files, card)
		}
		// With the host's own address, a DHCP reservation holds.
		files = append(files, h.netdev(bondName, "bond", "MACAddress="+string(h.MAC), "[Bond]", "Mode="+h.Bond.Mode, "MIIMonitorSec=100ms"))
		top = h.network(bondName, "Name="+bondName)
	}
	if h.VLAN != 0 {
		top.Lines = append(top.Lines, "VLAN="+h.vlanName(), "LinkLocalAddressing=no", "IPv6AcceptRA=no", "[Link]", "RequiredForOnline=no")
		files = append(files, top, h.netdev(h.vlanName(), "vlan", "[VLAN]", fmt.Sprint("Id=", h.VLAN)))
		top = h.network(h.vlanName(), "Name="+h.vlanName())
	}
	h.addNetworkdAddresses(&top)
	return append(files, top)
}

// network ends in its [Network] section.
func (h host) network(name string, match ...string) File {
	file := File{networkdPrefix + name + ".network", append([]string{"[Match]"}, match...)}
	if h.MTU != 0 {
		file.add("[Link]")
		file.add("MTUBytes=%d", h.MTU)
	}
	file.add("[Network]")
	return file
}

func (h host) netdev(name, kind string, rest ...string) File {
	return File{networkdPrefix + name + ".netdev", append([]string{"[NetDev]", "Name=" + name, "Kind=" + kind}, rest...)}
}

func (h host) addNetworkdAddresses(file *File) {
	for _, address := range h.Addresses {
		file.add("Address=%s", address)
	}
	for _, gateway := range h.Gateway {
		file.add("Gateway=%s", gateway)
	}
	for _, nameserver := range h.Nameservers {
		file.add("DNS=%s", nameserver)
	}
	file.add("DHCP=%t", !h.isStatic())
	file.add("IPv6AcceptRA=%t", !h.isStatic())
	if !h.isStatic() {
		// As in the OS's own file, which this one replaces.
		useDNS := fmt.Sprint("UseDNS=", len(h.Nameservers) == 0)
		file.Lines = append(file.Lines, "[DHCPv4]", useDNS, "UseDomains=true", fmt.Sprint("UseMTU=", h.MTU == 0), "[DHCPv6]", useDNS, "[IPv6AcceptRA]", useDNS)
	}
	for _, services := range h.onLink {
		file.add("[Route]")
		file.add("Destination=%s", services)
	}
}
