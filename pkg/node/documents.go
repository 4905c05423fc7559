package node

import (
	"strings"

	"github.com/builder/builder/pkg/butane"
	"github.com/builder/builder/pkg/config"
	"github.com/builder/builder/pkg/containerd"
	"github.com/builder/builder/pkg/kubeadm"
	"github.com/builder/builder/pkg/manifest"
)

// Documents returns the files that configure a pool's containerd and kubeadm.
func Documents(cluster *kubeadm.Cluster, pool config.Pool, joinToken string) (butane.Fragment, error) {
	var s setup
	containerdConfig, err := containerd.Config(cluster.Images.Sandbox, pool.ContainerdConfig)
	if err != nil {
		return s.Fragment, err
	}
	s.file(containerd.ConfigPath, private, containerdConfig)
	documents, err := cluster.Documents(pool, joinToken)
	for _, document := range documents {
		s.file(kubeadm.NodeDir+document.Name, private, document.Contents)
	}
	return s.Fragment, err
}

// Manifests returns what a control plane runs or applies: builder's, then the user's.
func Manifests(addons, users []manifest.File) butane.Fragment {
	var s setup
	for _, file := range addons {
		s.file(kubeadm.NodeDir+file.Name, private, file.Contents)
	}
	for _, file := range users {
		s.file(kubeadm.NodeDir+kubeadm.AddonsDir+"user/"+file.Name, private, file.Contents)
	}
	return s.Fragment
}

// ReadableName names a file of Documents or Manifests outside a node.
func ReadableName(file butane.File) string {
	if file.Path == containerd.ConfigPath {
		return "containerd.toml"
	}
	return strings.TrimPrefix(file.Path, kubeadm.NodeDir)
}
