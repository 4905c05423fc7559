// Package config loads, defaults and validates install-config.yaml.
package config

import (
	"encoding/json"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"

	"github.com/builder/builder/pkg/assetdir"
	"github.com/builder/builder/pkg/imageref"
)

// Config is install-config.yaml. One that Load returned is valid, has its
// defaults, and spells each value in one way.
type Config struct {
	APIVersion            string         `yaml:"apiVersion"`
	Metadata              Metadata       `yaml:"metadata"`
	BaseDomain            string         `yaml:"baseDomain"`
	Platform              string         `yaml:"platform"`
	OS                    OS             `yaml:"os"`
	SSHKey                string         `yaml:"sshKey"`
	Server                Server         `yaml:"server"`
	Kubernetes            Kubernetes     `yaml:"kubernetes"`
	Networking            Networking     `yaml:"networking"`
	ControlPlane          Pool           `yaml:"controlPlane"`
	Compute               []Pool         `yaml:"compute"`
	Images                []imageref.Ref `yaml:"images"`
	Manifests             []Manifests    `yaml:"manifests"`
	CloudProvider         CloudProvider  `yaml:"cloudProvider"`
	Mirrors               []Mirror       `yaml:"mirrors"`
	PullSecret            string         `yaml:"pullSecret"`
	Proxy                 Proxy          `yaml:"proxy"`
	AdditionalTrustBundle string         `yaml:"additionalTrustBundle"`
	NTPServers            []string       `yaml:"ntpServers"`

	// SSHKeys is SSHKey, one key each.
	SSHKeys []string
	// Credentials is PullSecret, by registry or repository prefix.
	Credentials map[string]authn.AuthConfig
	// TrustedCAs is AdditionalTrustBundle, one PEM certificate each.
	TrustedCAs []string
	// Warnings are valid settings that are likely mistakes.
	Warnings Problems
}

// SecretFiles names the user's own files that hold a secret.
func (c *Config) SecretFiles() (names []string) {
	if len(c.Credentials) > 0 || strings.Contains(c.Proxy.HTTPProxy+c.Proxy.HTTPSProxy, "@") {
		names = append(names, assetdir.InstallConfig)
	}
	names = append(names, c.Kubernetes.ExternalEtcd.KeyFile, c.CloudProvider.CredentialsFile.Name)
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

// Metadata names the cluster.
type Metadata struct {
	Name string `yaml:"name"`
}

// OS is what the machines boot.
type OS struct {
	Name       string `yaml:"name"`
	Channel    string `yaml:"channel"`
	AutoUpdate bool   `yaml:"autoUpdate"`
}

// Server is where nodes reach `builder serve`.
type Server struct {
	URL string `yaml:"url"`
	// NodeImageURL, once loaded, has no slash at its end.
	NodeImageURL string `yaml:"nodeImageURL"`
}

// HostPort splits the URL.
func (s Server) HostPort() (host, port string) {
	parsed, _ := url.Parse(s.URL)
	if parsed.Port() == "" {
		return parsed.Hostname(), "443"
	}
	return parsed.Hostname(), parsed.Port()
}

// Kubernetes is what kubeadm is told.
type Kubernetes struct {
	// Version is empty where the lock, or else the default, decides.
	Version         string        `yaml:"version"`
	Endpoint        string        `yaml:"endpoint"`
	VIP             netip.Addr    `yaml:"vip"`
	CertSANs        []string      `yaml:"certSANs"`
	ImageRepository string        `yaml:"imageRepository"`
	KubeProxy       bool          `yaml:"kubeProxy"`
	JoinTokenTTL    time.Duration `yaml:"joinTokenTTL"`
	ExternalEtcd    ExternalEtcd  `yaml:"externalEtcd"`
	ExtraArgs       ExtraArgs     `yaml:"extraArgs"`
	ConfigPatches   []Patch       `yaml:"configPatches"`
}

// EndpointHostPort splits the endpoint.
func (k Kubernetes) EndpointHostPort() (host, port string) {
	host, port, _ = net.SplitHostPort(k.Endpoint)
	return host, port
}

// EndpointURL is the URL of the cluster's API.
func (k Kubernetes) EndpointURL() string { return "https://" + k.Endpoint }

// ExternalEtcd is an etcd that the user runs.
type ExternalEtcd struct {
	Endpoints []string `yaml:"endpoints"`
	CAFile    string   `yaml:"caFile"`
	CertFile  string   `yaml:"certFile"`
	KeyFile   string   `yaml:"keyFile"`

	// CA, Cert and Key are the files' content.
	CA, Cert, Key string
}

// Enabled tells whether the cluster has no etcd of its own.
func (e ExternalEtcd) Enabled() bool { return len(e.Endpoints) > 0 }

// Patch is a JSON merge patch on each of kubeadm's documents of one kind.
type Patch struct {
	Kind string
	JSON json.RawMessage
}

// Manifests is a file or a folder of Kubernetes objects.
type Manifests struct {
	Path Path `yaml:"path"`
	// Pools, if any, are the only ones that get the images.
	Pools []string `yaml:"pools"`
}

// The values of cloudProvider.name.
const (
	VSphere       = "vsphere"
	ExternalCloud = "external"
)

// CloudProvider has no name in a cluster without one.
type CloudProvider struct {
	Name string `yaml:"name"`
	// Server, once loaded, has a port.
	Server          string   `yaml:"server"`
	Datacenters     []string `yaml:"datacenters"`
	Thumbprint      string   `yaml:"thumbprint"`
	CredentialsFile Path     `yaml:"credentialsFile"`
}

// Proxy is the nodes' way out of the site.
type Proxy struct {
	HTTPProxy  string `yaml:"httpProxy"`
	HTTPSProxy string `yaml:"httpsProxy"`
	NoProxy    string `yaml:"noProxy"`
}

// Mirror replaces the prefix Source of an image or a URL when builder fetches it.
type Mirror struct {
	// Once loaded, Source has no scheme and Mirror has one.
	Source string `yaml:"source"`
	Mirror string `yaml:"mirror"`
	// Nodes gives it to containerd too.
	Nodes bool `yaml:"nodes"`
}
