package kubeadm

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	jsonpatch "github.com/evanphx/json-patch/v5"

	"github.com/builder/builder/pkg/config"
	"github.com/builder/builder/pkg/imageref"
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

	config   *config.Config
	release  release.Release
	document json.RawMessage
	final    clusterConfiguration
}

// NewCluster renders and patches the ClusterConfiguration.
func NewCluster(c *config.Config, r release.Release) (*Cluster, error) {
	ours := baseCluster(c, r)
	cluster := &Cluster{config: c, release: r}
	var err error
	if cluster.document, err = patched(c, config.ClusterKind, ours); err != nil {
		return nil, err
	}
	if err := json.Unmarshal(cluster.document, &cluster.final); err != nil {
		return nil, fmt.Errorf("kubernetes.configPatches leave a ClusterConfiguration that kubeadm cannot read: %w", err)
	}
	if cluster.Images, err = cluster.images(); err != nil {
		return nil, fmt.Errorf("name kubeadm's images: %w", err)
	}
	return cluster, cluster.keepArguments(ours.ControllerManager.ExtraArgs)
}

func baseCluster(c *config.Config, r release.Release) clusterConfiguration {
	pods := c.Networking.ClusterNetwork[0]
	cluster := clusterConfiguration{
		header:               headerOf(config.ClusterKind),
		ClusterName:          c.Metadata.Name,
		KubernetesVersion:    r.Kubernetes,
		ControlPlaneEndpoint: c.Kubernetes.Endpoint,
		ImageRepository:      c.Kubernetes.ImageRepository,
		EncryptionAlgorithm:  "ECDSA-P256",
		Networking:           networking{pods.CIDR.String(), c.Networking.ServiceNetwork[0].String()},
		APIServer:            component{CertSANs: c.Kubernetes.CertSANs},
		ControllerManager: component{ExtraArgs: []argument{
			{"flex-volume-plugin-dir", volumePluginDir},
			{"node-cidr-mask-size", strconv.Itoa(pods.HostPrefix)},
			// At the default 20 requests a second, starting the controllers takes 5 s.
			{"kube-api-qps", "100"},
			{"kube-api-burst", "200"},
			// Its first try comes before the API is ready, and the default pause is up to 4.4 s.
			{"leader-elect-retry-period", "1s"},
		}},
		// With the tags spelt out, kubeadm asks for what the node holds, whatever
		// its own table says.
		DNS:  addon{image: image{ImageTag: r.CoreDNS}},
		Etcd: etcd{Local: image{ImageTag: r.Etcd}},
	}
	if external := c.Kubernetes.ExternalEtcd; external.Enabled() {
		cluster.Etcd = etcd{External: &externalEtcd{Endpoints: external.Endpoints}}
		if external.CA != "" {
			cluster.Etcd.External = &externalEtcd{external.Endpoints, pkiDir + EtcdCAFile, pkiDir + EtcdClientCert, pkiDir + EtcdClientKey}
		}
	}
	return cluster
}

// keepArguments restores the controller manager's flags that a patch dropped: a
// merge patch replaces a list whole, and some are needed to start at all.
func (c *Cluster) keepArguments(needed []argument) error {
	arguments := c.final.ControllerManager.ExtraArgs
	for _, ours := range needed {
		if !slices.ContainsFunc(arguments, func(a argument) bool { return a.Name == ours.Name }) {
			arguments = append(arguments, ours)
		}
	}
	patch, err := json.Marshal(struct {
		ControllerManager component `json:"controllerManager"`
	}{component{ExtraArgs: arguments}})
	if err != nil {
		return err
	}
	c.document, err = jsonpatch.MergePatch(c.document, patch)
	return err
}

// Images is what kubeadm will ask for.
type Images struct {
	Sandbox imageref.Ref
	// EveryNode has the sandbox image too.
	EveryNode    []imageref.Ref
	ControlPlane []imageref.Ref
}

// images follows kubeadm's own rules on the final document.
func (c *Cluster) images() (images Images, err error) {
	final := c.final
	repository := cmp.Or(final.ImageRepository, config.DefaultImageRepository)
	add := func(list *[]imageref.Ref, repository, name, tag string) {
		ref, parseErr := imageref.Parse(repository + "/" + name + ":" + tag)
		*list, err = append(*list, ref), cmp.Or(err, parseErr)
	}
	add(&images.EveryNode, repository, "pause", c.release.Pause)
	images.Sandbox = images.EveryNode[0]
	if !final.Proxy.Disabled {
		add(&images.EveryNode, repository, "kube-proxy", final.KubernetesVersion)
	}
	if !final.DNS.Disabled {
		// Only upstream keeps CoreDNS in a folder of its own.
		dnsRepository := cmp.Or(final.DNS.ImageRepository, repository)
		if dnsRepository == config.DefaultImageRepository {
			dnsRepository += "/coredns"
		}
		add(&images.EveryNode, dnsRepository, "coredns", cmp.Or(final.DNS.ImageTag, c.release.CoreDNS))
	}
	for _, name := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"} {
		add(&images.ControlPlane, repository, name, final.KubernetesVersion)
	}
	if local := final.Etcd.Local; final.Etcd.External == nil {
		add(&images.ControlPlane, cmp.Or(local.ImageRepository, repository), "etcd", cmp.Or(local.ImageTag, c.release.Etcd))
	}
	return images, err
}
