package node

import (
	"github.com/builder/builder/pkg/butane"
	"github.com/builder/builder/pkg/config"
	"github.com/builder/builder/pkg/kubeadm"
	"github.com/builder/builder/pkg/secrets"
)

// Credentials returns what a pool's nodes trust and prove themselves with. Only
// the control plane gets private keys.
func Credentials(c *config.Config, pool config.Pool, s *secrets.Secrets) (butane.Fragment, error) {
	var fragment butane.Fragment
	add := func(name, contents string) {
		fragment.Files = append(fragment.Files, butane.File{Path: kubeadm.NodeDir + name, Mode: private, Contents: contents})
	}
	kubeconfig, err := s.JoinKubeconfig(c.Metadata.Name, c.Kubernetes.EndpointURL())
	add(kubeadm.JoinKubeconfig, string(kubeconfig))
	add("join.header", "Authorization: Bearer "+s.JoinToken+"\n")
	add("server.header", "Authorization: Bearer "+s.PoolToken(pool.Name)+"\n")
	add("server-ca.crt", s.ServerCA.Public)
	add("pki/ca.crt", s.ClusterCA.Public)
	if !pool.IsControlPlane() {
		return fragment, err
	}
	add("pki/ca.key", s.ClusterCA.Private)
	add("pki/front-proxy-ca.crt", s.FrontProxyCA.Public)
	add("pki/front-proxy-ca.key", s.FrontProxyCA.Private)
	add("pki/sa.pub", s.ServiceAccount.Public)
	add("pki/sa.key", s.ServiceAccount.Private)
	if external := c.Kubernetes.ExternalEtcd; !external.Enabled() {
		add("pki/etcd/ca.crt", s.EtcdCA.Public)
		add("pki/etcd/ca.key", s.EtcdCA.Private)
	} else if external.CA != "" {
		add("pki/"+kubeadm.EtcdCAFile, external.CA)
		add("pki/"+kubeadm.EtcdClientCert, external.Cert)
		add("pki/"+kubeadm.EtcdClientKey, external.Key)
	}
	return fragment, err
}
