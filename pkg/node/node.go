// Package node renders what takes a machine from its first boot into the cluster.
package node

import (
	"fmt"
	"strings"

	"github.com/builder/builder/data"
	"github.com/builder/builder/pkg/addons"
	"github.com/builder/builder/pkg/butane"
	"github.com/builder/builder/pkg/config"
	"github.com/builder/builder/pkg/kubeadm"
	"github.com/builder/builder/pkg/nodeimage"
	"github.com/builder/builder/pkg/nodeos"
	"github.com/builder/builder/pkg/shell"
)

const (
	public  = 0o644
	private = 0o600
	program = 0o755
)

// Boot returns the units and scripts, and the settings that they read.
func Boot(c *config.Config, pool config.Pool, image nodeimage.Image) butane.Fragment {
	binDir := nodeos.ByName(c.OS.Name).BinDir
	fragment := butane.Fragment{
		SSHKeys: c.SSHKeys,
		Files: []butane.File{
			{Path: kubeadm.NodeDir + "node.env", Mode: public, Contents: settings(c, pool, image)},
			{Path: kubeadm.NodeDir + "parts.txt", Mode: public, Contents: partsTable(image)},
			{Path: kubeadm.NodeDir + "lib.sh", Mode: public, Contents: data.Read("scripts/lib.sh")},
			{Path: kubeadm.NodeDir + "parts.sh", Mode: public, Contents: data.Read("scripts/parts.sh")},
			{Path: "/etc/modules-load.d/kubernetes.conf", Mode: public, Contents: "overlay\nbr_netfilter\n"},
			// Until flannel is back after a reboot, a pod's start would fail, and be tried again only 10 s later.
			{Path: "/etc/tmpfiles.d/flannel.conf", Mode: public, Contents: "r! " + addons.FlannelCNIConfig + "\n"},
			{Path: "/etc/sysctl.d/90-kubernetes.conf", Mode: public, Contents: "net.ipv4.ip_forward = 1\nnet.bridge.bridge-nf-call-iptables = 1\n"},
		},
	}
	unit := func(name string) {
		contents := strings.ReplaceAll(data.Read("units/"+name+".service"), "@BIN_DIR@", binDir)
		fragment.Units = append(fragment.Units, butane.Unit{Name: name + ".service", Contents: contents, Enabled: strings.Contains(contents, "[Install]")})
	}
	for _, name := range []string{"builder-identify", "builder-load", "builder-keep", "builder-join"} {
		fragment.Files = append(fragment.Files, butane.File{Path: binDir + "/" + name, Mode: program, Contents: data.Read("scripts/" + name + ".sh")})
		unit(name)
	}
	unit("kubelet")
	return fragment
}

func partsTable(image nodeimage.Image) string {
	var text strings.Builder
	for _, part := range image.Parts {
		fmt.Fprintln(&text, part.Name, part.SHA256, part.DownloadSHA256, part.DownloadOffset, part.DownloadSize)
	}
	return text.String()
}

func settings(c *config.Config, pool config.Pool, image nodeimage.Image) string {
	var machineNetworks []string
	for _, network := range c.Networking.MachineNetwork {
		machineNetworks = append(machineNetworks, network.CIDR.String())
	}
	endpointHost, _ := c.Kubernetes.EndpointHostPort()
	var text strings.Builder
	for _, setting := range [][2]string{
		{"POOL", pool.Name},
		{"POOL_LABEL", config.PoolLabel},
		{"ARCHITECTURE", pool.Architecture},
		{"BIN_DIR", nodeos.ByName(c.OS.Name).BinDir},
		{"SERVER_URL", c.Server.URL},
		{"ENDPOINT_URL", c.Kubernetes.EndpointURL()},
		{"ENDPOINT_HOST", endpointHost},
		{"MACHINE_NETWORKS", strings.Join(machineNetworks, " ")},
		{"SERVICE_NETWORK", c.Networking.ServiceNetwork[0].String()},
		{"NODE_IMAGE_SHA256", image.SHA256},
		{"NODE_IMAGE_LABEL", image.Label},
	} {
		fmt.Fprintf(&text, "%s=%s\n", setting[0], shell.Quote(setting[1]))
	}
	return text.String()
}
