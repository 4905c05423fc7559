package addons

import (
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/mod/semver"

	"github.com/builder/builder/pkg/assetdir"
	"github.com/builder/builder/pkg/config"
	"github.com/builder/builder/pkg/release"
)

// Login is vCenter's.
type Login struct{ Username, Password string }

// LoadLogin reads cloudProvider.credentialsFile, if there is one. It never
// quotes the file, nor a parser's words about it.
func LoadLogin(dir assetdir.Dir, c *config.Config) (login Login, err error) {
	file := c.CloudProvider.CredentialsFile
	if file.Name == "" {
		return login, nil
	}
	text, err := config.ReadText(dir.Path(file.Name))
	if err != nil {
		return login, config.Problems{file.Unreadable(err)}
	}
	if yaml.Unmarshal(text, &login) != nil || login.Username == "" || login.Password == "" {
		return login, config.Problems{file.Problem(file.Name+" has no username and password that can be read",
			"write the two lines `username: 'NAME'` and `password: 'SECRET'`, with the quotes")}
	}
	return login, nil
}

type vSphereConfig struct {
	Global struct {
		SecretName      string `yaml:"secretName"`
		SecretNamespace string `yaml:"secretNamespace"`
	}
	Vcenter map[string]vCenter
	Nodes   struct {
		Internal        string `yaml:"internalNetworkSubnetCidr,omitempty"`
		ExcludeInternal string `yaml:"excludeInternalNetworkSubnetCidr,omitempty"`
		ExcludeExternal string `yaml:"excludeExternalNetworkSubnetCidr,omitempty"`
	}
}

type vCenter struct {
	Server      string
	Port        int
	Datacenters []string
	Thumbprint  string   `yaml:",omitempty"`
	CAFile      string   `yaml:"caFile,omitempty"`
	IPFamily    []string `yaml:"ipFamily"`
}

func vSphere(c *config.Config, r release.Release, login Login) (string, error) {
	if r.VSphere == "" {
		return "", fmt.Errorf("this builder knows no vSphere controller manager for Kubernetes %s; use an older Kubernetes, or set cloudProvider.name to external and list its manifest",
			semver.MajorMinor(r.Kubernetes))
	}
	server, settings := vSphereSettings(c)
	encoded, err := yaml.Marshal(settings)
	if err != nil {
		return "", err
	}
	host, port := c.Kubernetes.EndpointHostPort()
	return render("vsphere.yaml", struct {
		Login
		Image, Server, Config, CAs, APIHost, APIPort string
		DualStack                                    bool
		Taints                                       []config.Taint
	}{
		login, "registry.k8s.io/cloud-pv-vsphere/cloud-provider-vsphere:" + r.VSphere, server, string(encoded),
		strings.Join(c.TrustedCAs, ""), host, port, len(c.Networking.Families()) > 1, c.ControlPlane.Taints,
	})
}

func vSphereSettings(c *config.Config) (server string, settings vSphereConfig) {
	provider := c.CloudProvider
	server, port, _ := net.SplitHostPort(provider.Server)
	center := vCenter{Server: server, Datacenters: provider.Datacenters, Thumbprint: provider.Thumbprint}
	center.Port, _ = strconv.Atoi(port)
	if provider.Thumbprint == "" && len(c.TrustedCAs) > 0 {
		center.CAFile = "/etc/cloud/ca.crt"
	}
	for _, family := range c.Networking.Families() {
		center.IPFamily = append(center.IPFamily, strings.ToLower(string(family)))
	}
	settings.Global.SecretName, settings.Global.SecretNamespace = "vsphere-cloud-secret", "kube-system"
	settings.Vcenter = map[string]vCenter{server: center}
	// It must find the address that the node chose, and never the shared one.
	settings.Nodes.Internal = strings.Join(config.Texts(c.Networking.MachineRanges()), ",")
	if vip := c.Kubernetes.VIP; vip.IsValid() {
		settings.Nodes.ExcludeInternal = netip.PrefixFrom(vip, vip.BitLen()).String()
		settings.Nodes.ExcludeExternal = settings.Nodes.ExcludeInternal
	}
	return server, settings
}
