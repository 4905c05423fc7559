package node

import (
	"fmt"
	"slices"
	"strings"

	"github.com/builder/builder/pkg/butane"
	"github.com/builder/builder/pkg/config"
	"github.com/builder/builder/pkg/containerd"
	"github.com/builder/builder/pkg/kubeadm"
)

const proxyFile = kubeadm.NodeDir + "proxy.env"

// inEnvironmentFile escapes what systemd reads between double quotes.
var inEnvironmentFile = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "$", `\$`, "`", "\\`")

// addProxy leaves kubeadm out: it would copy the proxy, password and all, into
// the control plane's pods, which would then send calls to nodes through it.
func (s *setup) addProxy(dnsDomain string) {
	proxy := s.config.Proxy
	if proxy.HTTPProxy+proxy.HTTPSProxy == "" {
		return
	}
	var text strings.Builder
	for _, variable := range [][2]string{{"http_proxy", proxy.HTTPProxy}, {"https_proxy", proxy.HTTPSProxy}, {"no_proxy", s.noProxy(dnsDomain)}} {
		for _, name := range []string{variable[0], strings.ToUpper(variable[0])} {
			fmt.Fprintf(&text, "%s=\"%s\"\n", name, inEnvironmentFile.Replace(variable[1]))
		}
	}
	s.file(proxyFile, private, text.String())
	for _, unit := range append([]string{"containerd.service", "builder-load.service", "builder-keep.service"}, s.system.Updaters...) {
		s.AddDropIn(unit, butane.DropIn{Name: "20-proxy.conf", Contents: "[Service]\nEnvironmentFile=" + proxyFile + "\n"})
	}
}

func (s *setup) noProxy(dnsDomain string) string {
	c := s.config
	if c.Proxy.NoProxy == "*" {
		return "*"
	}
	endpoint, _ := c.Kubernetes.EndpointHostPort()
	server, _ := c.Server.HostPort()
	direct := slices.Concat(strings.Split(c.Proxy.NoProxy, ","), []string{"localhost", "127.0.0.1", "::1", ".svc", "." + dnsDomain, endpoint, server},
		config.Texts(slices.Concat(c.Networking.PodRanges(), c.Networking.ServiceNetwork, c.Networking.MachineRanges())))
	if vip := c.Kubernetes.VIP; vip.IsValid() {
		direct = append(direct, vip.String())
	}
	for _, host := range s.pool.Hosts {
		for _, address := range host.Addresses {
			direct = append(direct, address.Masked().String())
		}
	}
	slices.Sort(direct)
	return strings.TrimPrefix(strings.Join(slices.Compact(direct), ","), ",")
}

// addTrust writes a file for each CA, as Flatcar takes only the first of a file.
func (s *setup) addTrust() {
	s.TrustedCAs = s.config.TrustedCAs
	for i, certificate := range s.TrustedCAs {
		s.file(fmt.Sprintf("%s/builder-%d.pem", s.system.TrustDir, i+1), public, certificate)
	}
	if len(s.TrustedCAs) > 0 && !s.system.UpdatesTrust {
		s.unit("builder-trust.service")
	}
}

func (s *setup) addTimeServers() {
	if servers := s.config.NTPServers; len(servers) > 0 {
		s.Files = append(s.Files, s.system.TimeServers(servers))
	}
}

func (s *setup) addMirrors() error {
	for _, mirror := range s.config.Mirrors {
		if !mirror.Nodes {
			continue
		}
		path, contents, err := containerd.Mirror(mirror.Source, mirror.Mirror)
		if err != nil {
			return err
		}
		s.file(path, public, contents)
	}
	return nil
}
