package hostnet

import (
	"fmt"
	"slices"
	"strings"

	"github.com/builder/builder/pkg/config"
)

// lowerUUID lets the VLAN name what it stands on.
const lowerUUID = "5b1d0f3e-6c0a-4b6e-9d57-1f0c8e2a7b41"

// keyfiles stacks the card or the bond, then the VLAN. The top one gets the addresses.
func (h host) keyfiles() (files []File) {
	top := h.connection("card", "ethernet", "uuid="+lowerUUID)
	top.add("mac-address=%s", h.MAC)
	if h.isBonded() {
		for i, mac := range h.Bond.MACs {
			card := h.connection(fmt.Sprint("card", i), "ethernet", "master="+bondName, "slave-type=bond")
			card.add("mac-address=%s", mac)
			files = append(files, card)
		}
		// With the host's own address, a DHCP reservation holds.
		top = h.connection(bondName, "bond", "uuid="+lowerUUID, "interface-name="+bondName, "autoconnect-slaves=1")
		top.Lines = append(top.Lines, "cloned-mac-address="+string(h.MAC), "[bond]", "mode="+h.Bond.Mode, "miimon=100")
	}
	if h.VLAN != 0 {
		top.Lines = append(top.Lines, "[ipv4]", "method=disabled", "[ipv6]", "method=disabled")
		files = append(files, top)
		top = h.connection(h.vlanName(), "vlan", "interface-name="+h.vlanName())
		top.Lines = append(top.Lines, "[vlan]", fmt.Sprint("id=", h.VLAN), "parent="+lowerUUID)
	}
	h.addFamily(&top, config.IPv4)
	h.addFamily(&top, config.IPv6)
	return append(files, top)
}

// connection ends in its [ethernet] section.
func (h host) connection(name, kind string, settings ...string) File {
	file := File{"/etc/NetworkManager/system-connections/builder-" + name + ".nmconnection", slices.Concat(
		[]string{"[connection]", "id=builder-" + name, "type=" + kind, "autoconnect-priority=100", "autoconnect-retries=0"}, settings, []string{"[ethernet]"})}
	if h.MTU != 0 {
		file.add("mtu=%d", h.MTU)
	}
	return file
}

func (h host) addFamily(file *File, family config.Family) {
	file.add("[%s]", strings.ToLower(string(family)))
	addresses := onlyRanges(family, h.Addresses)
	switch {
	case len(addresses) > 0:
		file.add("method=manual")
	case h.isStatic():
		file.add("method=disabled")
		return
	default:
		file.add("method=auto")
		file.add("may-fail=%t", !slices.Contains(h.families, family))
		file.add("ignore-auto-dns=%t", len(h.Nameservers) > 0)
	}
	for i, address := range addresses {
		file.add("address%d=%s", i+1, address)
	}
	for _, gateway := range only(family, h.Gateway) {
		file.add("gateway=%s", gateway)
	}
	for _, services := range onlyRanges(family, h.onLink) {
		file.add("route1=%s", services)
	}
	if nameservers := only(family, h.Nameservers); len(nameservers) > 0 {
		file.add("dns=%s;", strings.Join(config.Texts(nameservers), ";"))
	}
}
