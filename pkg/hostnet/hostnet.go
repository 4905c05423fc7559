// Package hostnet renders a host's network settings for systemd-networkd or
// NetworkManager. Every value in them is a checked address, number or word.
package hostnet

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/builder/builder/pkg/config"
	"github.com/builder/builder/pkg/nodeos"
)

// File is a file for the host.
type File struct {
	Path  string
	Lines []string
}

func (f *File) add(format string, args ...any) {
	f.Lines = append(f.Lines, fmt.Sprintf(format, args...))
}

const bondName = "bond0"

type host struct {
	config.Host
	// families are the cluster's.
	families []config.Family
	// onLink are the Service ranges of those families that have no gateway: the
	// kernel must find some route to a Service before kube-proxy can redirect it.
	onLink []netip.Prefix
}

// Files returns none for a host that has only a name, which keeps the OS's DHCP.
func Files(c *config.Config, listed config.Host) []File {
	h := host{Host: listed, families: c.Networking.Families()}
	if !h.isStatic() && !h.isBonded() && len(h.Nameservers)+h.VLAN+h.MTU == 0 {
		return nil
	}
	for _, services := range c.Networking.ServiceNetwork {
		if h.isStatic() && len(only(config.FamilyOf(services.Addr()), h.Gateway)) == 0 {
			h.onLink = append(h.onLink, services)
		}
	}
	if nodeos.ByName(c.OS.Name).NetworkManager {
		return h.keyfiles()
	}
	return h.networkdFiles()
}

func (h host) isStatic() bool { return len(h.Addresses) > 0 }

func (h host) isBonded() bool { return len(h.Bond.MACs) > 0 }

func (h host) vlanName() string { return fmt.Sprint("vlan", h.VLAN) }

func only(family config.Family, addresses []netip.Addr) []netip.Addr {
	return slices.DeleteFunc(slices.Clone(addresses), func(address netip.Addr) bool { return config.FamilyOf(address) != family })
}

func onlyRanges(family config.Family, ranges []netip.Prefix) []netip.Prefix {
	return slices.DeleteFunc(slices.Clone(ranges), func(r netip.Prefix) bool { return config.FamilyOf(r.Addr()) != family })
}
