package kubeadm

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/builder/builder/pkg/config"
	"github.com/builder/builder/pkg/release"
)

// volumePluginDir replaces a default under /usr, which is read-only.
const volumePluginDir = "/var/lib/kubelet/volumeplugins"

// Where external etcd's client files are, under kubeadm's PKI folder.
const (
	pkiDir         = "/etc/kubernetes/pki/"
	EtcdCAFile     = "etcd/ca.crt"
	EtcdClientCert = "apiserver-etcd-client.crt"
	EtcdClientKey  = "apiserver-etcd-client.key"
)

// Cluster is the final ClusterConfiguration. It holds no secret.
type Cluster struct {
	Images Images
	// NeededFiles are named by extraArgs, and must be on each control plane.
	NeededFiles []string

	config   *config.Config
	release  release.Release
	document json.RawMessage
	final    clusterConfiguration
}

// NewCluster renders and patches the ClusterConfiguration.
func NewCluster(c *config.Config, r release.Release) (*Cluster, error) {
	cluster := &Cluster{config: c, release: r}
	var err error
	if cluster.document, err = patched(c, config.ClusterKind, baseCluster(c, r)); err != nil {
		return nil, err
	}
	if err := json.Unmarshal(cluster.document, &cluster.final); err != nil {
		return nil, fmt.Errorf("kubernetes.configPatches leave a ClusterConfiguration that kubeadm cannot read: %w", err)
	}
	if cluster.Images, err = cluster.images(); err != nil {
		return nil, fmt.Errorf("name kubeadm's images: %w", err)
	}
	return cluster, cluster.addFlags()
}

// DNSDomain is the suffix of Services' names.
func (c *Cluster) DNSDomain() string { return cmp.Or(c.final.Networking.DNSDomain, "cluster.local") }

func baseCluster(c *config.Config, r release.Release) clusterConfiguration {
	cluster := clusterConfiguration{
		header:               headerOf(config.ClusterKind),
		ClusterName:          c.Metadata.Name,
		KubernetesVersion:    r.Kubernetes,
		ControlPlaneEndpoint: c.Kubernetes.Endpoint,
		ImageRepository:      c.Kubernetes.ImageRepository,
		EncryptionAlgorithm:  "ECDSA-P256",
		Networking: networking{
			PodSubnet:     strings.Join(config.Texts(c.Networking.PodRanges()), ","),
			ServiceSubnet: strings.Join(config.Texts(c.Networking.ServiceNetwork), ","),
		},
		APIServer: apiServer{CertSANs: c.Kubernetes.CertSANs},
		Proxy:     addon{Disabled: !c.Kubernetes.KubeProxy},
		// With the tags spelt out, kubeadm asks for what the node holds, whatever
		// its own table says.
		DNS:  addon{image: image{ImageTag: r.CoreDNS}},
		Etcd: etcd{Local: localEtcd{image: image{ImageTag: r.Etcd}}},
	}
	if vip := c.Kubernetes.VIP; vip.IsValid() {
		cluster.APIServer.CertSANs = append(slices.Clip(c.Kubernetes.CertSANs), vip.String())
	}
	if external := c.Kubernetes.ExternalEtcd; external.Enabled() {
		cluster.Etcd = etcd{External: &externalEtcd{Endpoints: external.Endpoints}}
		if external.CA != "" {
			cluster.Etcd.External = &externalEtcd{external.Endpoints, pkiDir + EtcdCAFile, pkiDir + EtcdClientCert, pkiDir + EtcdClientKey}
		}
	}
	return cluster
}
