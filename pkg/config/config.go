// Package config loads, defaults and validates install-config.yaml.
package config

import (
	"encoding/json"
	"net"
	"net/netip"
	"net/url"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"

	"github.com/builder/builder/pkg/imageref"
)

// Config is install-config.yaml. One that Load returned is valid, has its
// defaults, and spells each value in one way.
type Config struct {
	APIVersion   string         `yaml:"apiVersion"`
	Metadata     Metadata       `yaml:"metadata"`
	BaseDomain   string         `yaml:"baseDomain"`
	OS           OS             `yaml:"os"`
	SSHKey       string         `yaml:"sshKey"`
	Server       Server         `yaml:"server"`
	Kubernetes   Kubernetes     `yaml:"kubernetes"`
	Networking   Networking     `yaml:"networking"`
	ControlPlane Pool           `yaml:"controlPlane"`
	Compute      []Pool         `yaml:"compute"`
	Images       []imageref.Ref `yaml:"images"`
	Mirrors      []Mirror       `yaml:"mirrors"`
	PullSecret   string         `yaml:"pullSecret"`

	// SSHKeys is SSHKey, one key each.
	SSHKeys []string
	// Credentials is PullSecret, by registry or repository prefix.
	Credentials map[string]authn.AuthConfig
	// Warnings are valid settings that are likely mistakes.
	Warnings Problems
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
	CertSANs        []string      `yaml:"certSANs"`
	ImageRepository string        `yaml:"imageRepository"`
	JoinTokenTTL    time.Duration `yaml:"joinTokenTTL"`
	ExternalEtcd    ExternalEtcd  `yaml:"externalEtcd"`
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

// Pool is a set of machines that boot one config.
type Pool struct {
	Name             string         `yaml:"name"`
	Replicas         int            `yaml:"replicas"`
	Architecture     string         `yaml:"architecture"`
	Images           []imageref.Ref `yaml:"images"`
	ContainerdConfig string         `yaml:"containerdConfig"`
}

// Mirror replaces the prefix Source of an image or a URL when builder fetches it.
type Mirror struct {
	// Once loaded, Source has no scheme and Mirror has one.
	Source string `yaml:"source"`
	Mirror string `yaml:"mirror"`
}
