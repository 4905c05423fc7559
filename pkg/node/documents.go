package node

import (
	"strings"

	"github.com/builder/builder/pkg/addons"
	"github.com/builder/builder/pkg/butane"
	"github.com/builder/builder/pkg/config"
	"github.com/builder/builder/pkg/containerd"
	"github.com/builder/builder/pkg/kubeadm"
)

// Documents returns the files that configure a pool's containerd and kubeadm,
// and for the control plane the add-ons.
func Documents(cluster *kubeadm.Cluster, pool config.Pool, joinToken string, manifests ...addons.Manifest) (butane.Fragment, error) {
	var fragment butane.Fragment
	containerdConfig, err := containerd.Config(cluster.Images.Sandbox, pool.ContainerdConfig)
	if err != nil {
		return fragment, err
	}
	fragment.Files = append(fragment.Files, butane.File{Path: containerd.ConfigPath, Mode: private, Contents: containerdConfig})
	documents, err := cluster.Documents(pool, joinToken)
	for _, document := range documents {
		fragment.Files = append(fragment.Files, butane.File{Path: kubeadm.NodeDir + document.Name, Mode: private, Contents: document.Contents})
	}
	if pool.IsControlPlane() {
		for _, manifest := range manifests {
			fragment.Files = append(fragment.Files, butane.File{Path: kubeadm.NodeDir + "addons/" + manifest.Name, Mode: private, Contents: manifest.Contents})
		}
	}
	return fragment, err
}

// ReadableName names one of the Documents outside a node.
func ReadableName(file butane.File) string {
	if file.Path == containerd.ConfigPath {
		return "containerd.toml"
	}
	return strings.TrimPrefix(file.Path, kubeadm.NodeDir)
}
