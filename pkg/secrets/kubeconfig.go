package secrets

import "sigs.k8s.io/yaml"

type kubeconfig struct {
	APIVersion     string            `json:"apiVersion"`
	Kind           string            `json:"kind"`
	Clusters       []kubeconfigEntry `json:"clusters"`
	Users          []kubeconfigEntry `json:"users"`
	Contexts       []kubeconfigEntry `json:"contexts"`
	CurrentContext string            `json:"current-context"`
}

type kubeconfigEntry struct {
	Name    string            `json:"name"`
	Cluster kubeconfigCluster `json:"cluster,omitzero"`
	User    *kubeconfigUser   `json:"user,omitempty"`
	Context kubeconfigContext `json:"context,omitzero"`
}

type kubeconfigCluster struct {
	Server string `json:"server"`
	CA     []byte `json:"certificate-authority-data"`
}

type kubeconfigUser struct {
	Cert  []byte `json:"client-certificate-data,omitempty"`
	Key   []byte `json:"client-key-data,omitempty"`
	Token string `json:"token,omitempty"`
}

type kubeconfigContext struct {
	Cluster string `json:"cluster"`
	User    string `json:"user"`
}

// AdminKubeconfig opens the cluster at url with full rights.
func (s *Secrets) AdminKubeconfig(cluster, url string) ([]byte, error) {
	return s.kubeconfig(cluster, url, "admin", kubeconfigUser{Cert: []byte(s.Admin.Public), Key: []byte(s.Admin.Private)})
}

// JoinKubeconfig lets a node find and trust the cluster at url.
func (s *Secrets) JoinKubeconfig(cluster, url string) ([]byte, error) {
	return s.kubeconfig(cluster, url, "joining-node", kubeconfigUser{Token: s.JoinToken})
}

func (s *Secrets) kubeconfig(cluster, url, role string, user kubeconfigUser) ([]byte, error) {
	name := role + "@" + cluster
	return yaml.Marshal(kubeconfig{
		APIVersion:     "v1",
		Kind:           "Config",
		Clusters:       []kubeconfigEntry{{Name: cluster, Cluster: kubeconfigCluster{url, []byte(s.ClusterCA.Public)}}},
		Users:          []kubeconfigEntry{{Name: name, User: &user}},
		Contexts:       []kubeconfigEntry{{Name: name, Context: kubeconfigContext{cluster, name}}},
		CurrentContext: name,
	})
}
