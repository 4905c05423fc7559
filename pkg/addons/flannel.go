package addons

import (
	"encoding/json"
	"strings"

	"github.com/builder/builder/pkg/config"
	"github.com/builder/builder/pkg/nodeos"
	"github.com/builder/builder/pkg/release"
)

type flannelNetwork struct {
	EnableIPv4  bool
	Network     string `json:",omitempty"`
	EnableIPv6  bool
	IPv6Network string `json:",omitempty"`
	Backend     struct{ Type string }
}

// flannel renders the pod network from the same ranges that kubeadm gets.
func flannel(c *config.Config, r release.Release) (string, error) {
	var network flannelNetwork
	network.Backend.Type = "vxlan"
	var subnetVariables []string
	for _, pods := range c.Networking.ClusterNetwork {
		if pods.CIDR.Addr().Is4() {
			network.EnableIPv4, network.Network = true, pods.CIDR.String()
			subnetVariables = append(subnetVariables, "FLANNEL_SUBNET")
		} else {
			network.EnableIPv6, network.IPv6Network = true, pods.CIDR.String()
			subnetVariables = append(subnetVariables, "FLANNEL_IPV6_SUBNET")
		}
	}
	encoded, err := json.Marshal(network)
	if err != nil {
		return "", err
	}
	host, port := c.Kubernetes.EndpointHostPort()
	return render("flannel.yaml", struct {
		Image, Network, AddressFlags, APIHost, APIPort, SELinuxType string
		SubnetVariables                                             []string
	}{
		"ghcr.io/flannel-io/flannel:" + r.Flannel, string(encoded), addressFlags(c.Networking.Families()),
		host, port, nodeos.ByName(c.OS.Name).SystemPodType, subnetVariables,
	})
}

// addressFlags picks from NODE_IPS, which has the node's addresses in the order of families.
func addressFlags(families []config.Family) string {
	var flags []string
	for i, family := range families {
		name := "--iface"
		if family == config.IPv6 && len(families) > 1 {
			name = "--public-ipv6"
		}
		flags = append(flags, name+"="+[]string{"${NODE_IPS%,*}", "${NODE_IPS#*,}"}[i])
	}
	return strings.Join(flags, " ")
}
