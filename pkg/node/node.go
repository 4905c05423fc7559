// Package node renders what takes a machine from its first boot into the cluster.
package node

import (
	"strings"

	"github.com/builder/builder/data"
	"github.com/builder/builder/pkg/butane"
	"github.com/builder/builder/pkg/config"
	"github.com/builder/builder/pkg/kubeadm"
	"github.com/builder/builder/pkg/nodeos"
)

const (
	public  = 0o644
	private = 0o600
	program = 0o755
)

// setup collects a fragment for one pool.
type setup struct {
	butane.Fragment
	config *config.Config
	pool   config.Pool
	system nodeos.OS
}

func newSetup(c *config.Config, pool config.Pool) *setup {
	return &setup{config: c, pool: pool, system: nodeos.ByName(c.OS.Name)}
}

func (s *setup) file(path string, mode int, contents string) {
	s.Files = append(s.Files, butane.File{Path: path, Mode: mode, Contents: contents})
}

func (s *setup) unit(name string) {
	contents := strings.ReplaceAll(data.Read("units/"+name), "@BIN_DIR@", s.system.BinDir)
	s.Units = append(s.Units, butane.Unit{Name: name, Contents: contents, Enabled: strings.Contains(contents, "[Install]")})
}

// service adds a script and the unit that runs it.
func (s *setup) service(name string) {
	s.file(s.system.BinDir+"/"+name, program, data.Read("scripts/"+name+".sh"))
	s.unit(name + ".service")
}

// Boot returns the OS's settings and the site's, and the units and scripts. It
// holds nothing that has to be built or is made once.
func Boot(cluster *kubeadm.Cluster, c *config.Config, pool config.Pool) (butane.Fragment, error) {
	s := newSetup(c, pool)
	s.Fragment = s.system.Fragment(c.OS.AutoUpdate)
	s.SSHKeys = c.SSHKeys
	for _, name := range []string{"lib.sh", "parts.sh", "replace.sh", "vip.sh"} {
		s.file(kubeadm.NodeDir+name, public, data.Read("scripts/"+name))
	}
	for _, name := range []string{"builder-identify", "builder-load", "builder-keep", "builder-join"} {
		s.service(name)
	}
	s.unit("kubelet.service")
	if pool.IsControlPlane() {
		s.service("builder-apply")
		s.service("builder-renew")
		s.unit("builder-renew.timer")
		s.addLabels()
	}
	s.addKernelSettings()
	s.addHosts()
	s.addProxy(cluster.DNSDomain())
	s.addTrust()
	s.addTimeServers()
	err := s.addMirrors()
	return s.Fragment, err
}

func (s *setup) addKernelSettings() {
	s.file("/etc/modules-load.d/kubernetes.conf", public, "overlay\nbr_netfilter\n")
	settings := ""
	for _, family := range s.config.Networking.Families() {
		settings += map[config.Family]string{
			config.IPv4: "net.ipv4.ip_forward = 1\nnet.bridge.bridge-nf-call-iptables = 1\n",
			config.IPv6: "net.ipv6.conf.all.forwarding = 1\nnet.ipv6.conf.default.forwarding = 1\nnet.bridge.bridge-nf-call-ip6tables = 1\n",
		}[family]
	}
	s.file("/etc/sysctl.d/90-kubernetes.conf", public, settings)
}

// addLabels has the control plane set what compute kubelets may not.
func (s *setup) addLabels() {
	var table strings.Builder
	for _, pool := range s.config.Compute {
		if _, byAdmin := pool.SplitLabels(); len(byAdmin) > 0 {
			table.WriteString(pool.Name + " " + strings.Join(byAdmin.Pairs(), " ") + "\n")
		}
	}
	if table.Len() > 0 {
		s.file(kubeadm.NodeDir+"labels.txt", public, table.String())
		s.service("builder-label")
	}
}
