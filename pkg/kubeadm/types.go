// Package kubeadm renders kubeadm's v1beta4 documents, with the user's patches.
package kubeadm

import (
	"encoding/json"

	"github.com/builder/builder/pkg/config"
)

// These are the fields that builder sets or reads; kubeadm's own types cannot
// be imported.

type header struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
}

type clusterConfiguration struct {
	header
	ClusterName          string     `json:"clusterName"`
	KubernetesVersion    string     `json:"kubernetesVersion"`
	ControlPlaneEndpoint string     `json:"controlPlaneEndpoint"`
	ImageRepository      string     `json:"imageRepository"`
	EncryptionAlgorithm  string     `json:"encryptionAlgorithm"`
	Networking           networking `json:"networking"`
	APIServer            apiServer  `json:"apiServer,omitzero"`
	ControllerManager    component  `json:"controllerManager,omitzero"`
	Scheduler            component  `json:"scheduler,omitzero"`
	Etcd                 etcd       `json:"etcd"`
	DNS                  addon      `json:"dns"`
	Proxy                addon      `json:"proxy,omitzero"`
}

type networking struct {
	PodSubnet     string `json:"podSubnet"`
	ServiceSubnet string `json:"serviceSubnet"`
	DNSDomain     string `json:"dnsDomain,omitempty"`
}

type component struct {
	ExtraArgs []config.Flag `json:"extraArgs,omitempty"`
	// ExtraEnvs may be the user's, which pass through as they are.
	ExtraEnvs    []json.RawMessage `json:"extraEnvs,omitempty"`
	ExtraVolumes []volume          `json:"extraVolumes,omitempty"`
}

type volume struct {
	Name      string `json:"name"`
	HostPath  string `json:"hostPath"`
	MountPath string `json:"mountPath"`
	ReadOnly  bool   `json:"readOnly,omitempty"`
	PathType  string `json:"pathType,omitempty"`
}

type apiServer struct {
	component
	CertSANs []string `json:"certSANs,omitempty"`
}

type localEtcd struct {
	image
	component
}

type image struct {
	ImageRepository string `json:"imageRepository,omitempty"`
	ImageTag        string `json:"imageTag,omitempty"`
}

type addon struct {
	image
	Disabled bool `json:"disabled,omitempty"`
}

type etcd struct {
	Local    localEtcd     `json:"local,omitzero"`
	External *externalEtcd `json:"external,omitempty"`
}

type externalEtcd struct {
	Endpoints []string `json:"endpoints"`
	CAFile    string   `json:"caFile,omitempty"`
	CertFile  string   `json:"certFile,omitempty"`
	KeyFile   string   `json:"keyFile,omitempty"`
}

type initConfiguration struct {
	header
	BootstrapTokens  []bootstrapToken `json:"bootstrapTokens"`
	LocalAPIEndpoint apiEndpoint      `json:"localAPIEndpoint"`
	NodeRegistration nodeRegistration `json:"nodeRegistration"`
	Patches          patches          `json:"patches,omitzero"`
}

type bootstrapToken struct {
	Token string `json:"token"`
	TTL   string `json:"ttl"`
}

type apiEndpoint struct {
	AdvertiseAddress string `json:"advertiseAddress"`
}

type nodeRegistration struct {
	CRISocket       string `json:"criSocket"`
	ImagePullPolicy string `json:"imagePullPolicy"`
	// Taints is an empty list for none; left out, it would mean kubeadm's default.
	Taints []config.Taint `json:"taints"`
}

type patches struct {
	Directory string `json:"directory"`
}

type joinConfiguration struct {
	header
	Discovery        discovery        `json:"discovery"`
	ControlPlane     joinControlPlane `json:"controlPlane,omitzero"`
	NodeRegistration nodeRegistration `json:"nodeRegistration"`
	Patches          patches          `json:"patches,omitzero"`
}

type discovery struct {
	File discoveryFile `json:"file"`
}

type discoveryFile struct {
	KubeConfigPath string `json:"kubeConfigPath"`
}

type joinControlPlane struct {
	LocalAPIEndpoint apiEndpoint `json:"localAPIEndpoint"`
}

type kubeletConfiguration struct {
	header
	CgroupDriver    string `json:"cgroupDriver"`
	VolumePluginDir string `json:"volumePluginDir"`
}

type podPatch struct {
	Spec struct {
		SecurityContext struct {
			SELinuxOptions struct {
				Type string `json:"type"`
			} `json:"seLinuxOptions"`
		} `json:"securityContext"`
	} `json:"spec"`
}

type container struct {
	Name    string            `json:"name"`
	Command []string          `json:"command"`
	Env     []json.RawMessage `json:"env,omitempty"`
}

type daemonSetPatch struct {
	Spec struct {
		Template struct {
			Spec struct {
				Containers []container `json:"containers"`
			} `json:"spec"`
		} `json:"template"`
	} `json:"spec"`
}
