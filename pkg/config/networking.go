package config

import (
	"fmt"
	"net/netip"
	"slices"
)

// The values of networking.networkType.
const (
	Flannel      = "flannel"
	NoPodNetwork = "none"
)

// Networking is the cluster's address ranges.
type Networking struct {
	NetworkType    string           `yaml:"networkType"`
	ClusterNetwork []ClusterNetwork `yaml:"clusterNetwork"`
	ServiceNetwork []netip.Prefix   `yaml:"serviceNetwork"`
	MachineNetwork []MachineNetwork `yaml:"machineNetwork"`
}

// ClusterNetwork is a range for pods, and the size of each node's share.
type ClusterNetwork struct {
	CIDR       netip.Prefix `yaml:"cidr"`
	HostPrefix int          `yaml:"hostPrefix"`
}

// MachineNetwork is a range from which nodes pick their own address.
type MachineNetwork struct {
	CIDR netip.Prefix `yaml:"cidr"`
}

// Family is IPv4 or IPv6.
type Family string

// The families.
const (
	IPv4 Family = "IPv4"
	IPv6 Family = "IPv6"
)

// FamilyOf returns an address's family.
func FamilyOf(address netip.Addr) Family {
	if address.Is6() {
		return IPv6
	}
	return IPv4
}

// Families returns the cluster's, in the order of its Service ranges. Nodes
// advertise their address of the first.
func (n Networking) Families() []Family { return familiesOf(n.ServiceNetwork) }

func familiesOf(ranges []netip.Prefix) (families []Family) {
	for _, r := range ranges {
		if family := FamilyOf(r.Addr()); r.IsValid() && !slices.Contains(families, family) {
			families = append(families, family)
		}
	}
	return families
}

// PodRanges returns the CIDRs of ClusterNetwork.
func (n Networking) PodRanges() (ranges []netip.Prefix) {
	for _, network := range n.ClusterNetwork {
		ranges = append(ranges, network.CIDR)
	}
	return ranges
}

// MachineRanges returns the CIDRs of MachineNetwork.
func (n Networking) MachineRanges() (ranges []netip.Prefix) {
	for _, network := range n.MachineNetwork {
		ranges = append(ranges, network.CIDR)
	}
	return ranges
}

// Texts spells each address or range.
func Texts[T netip.Addr | netip.Prefix, S ~[]T](values S) []string {
	texts := make([]string, len(values))
	for i, value := range values {
		texts[i] = fmt.Sprint(value)
	}
	return texts
}

// familyRules are a family's defaults and limits.
type familyRules struct {
	pods, services netip.Prefix
	hostPrefix     int
	// The longest prefix that leaves room for a pod, and the sizes that kubeadm takes for Services.
	longestHostPrefix, widestServices, narrowestServices int
}

var rulesOf = map[Family]familyRules{
	IPv4: {netip.MustParsePrefix("10.244.0.0/16"), netip.MustParsePrefix("10.96.0.0/12"), 24, 29, 12, 28},
	IPv6: {netip.MustParsePrefix("fd00:10:244::/56"), netip.MustParsePrefix("fd00:10:96::/112"), 64, 124, 108, 124},
}
