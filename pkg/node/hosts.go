package node

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/builder/builder/pkg/config"
	"github.com/builder/builder/pkg/hostnet"
	"github.com/builder/builder/pkg/kubeadm"
)

// addHosts puts all hosts in two tables, as Ignition would write and label a
// file for each on every machine.
func (s *setup) addHosts() {
	if len(s.pool.Hosts) == 0 {
		return
	}
	var macs, lines strings.Builder
	for _, host := range s.pool.Hosts {
		for _, mac := range slices.Compact(slices.Sorted(slices.Values(append([]config.MAC{host.MAC}, host.Bond.MACs...)))) {
			fmt.Fprintln(&macs, mac, host.Name)
		}
		files := hostnet.Files(s.config, host)
		if len(host.Addresses) > 0 {
			var own []netip.Addr
			for _, family := range s.config.Networking.Families() {
				own = append(own, s.config.NodeAddress(host, family))
			}
			files = append(files, hostnet.File{Path: "/var/lib/builder/static-addresses", Lines: config.Texts(own)})
		}
		for _, file := range files {
			for _, line := range file.Lines {
				lines.WriteString(host.Name + " " + file.Path + " " + line + "\n")
			}
		}
	}
	s.file(kubeadm.NodeDir+"macs.txt", public, macs.String())
	s.file(kubeadm.NodeDir+"hosts.txt", public, lines.String())
	s.service("builder-host")
}
