package kubeadm

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"sigs.k8s.io/yaml"

	"github.com/builder/builder/pkg/config"
	"github.com/builder/builder/pkg/nodeos"
)

// Where nodes keep what kubeadm reads: outside /etc/kubernetes, which
// `kubeadm reset` empties.
const (
	NodeDir        = "/etc/builder/"
	JoinKubeconfig = "join.conf"
	// AddonsDir holds what is applied once the API answers.
	AddonsDir  = "addons/"
	patchesDir = "patches"
)

// unknownAddress is what each node replaces with its own.
var unknownAddress = apiEndpoint{AdvertiseAddress: "0.0.0.0"}

// Document is a file for kubeadm, named from NodeDir.
type Document struct{ Name, Contents string }

// Documents returns what a pool's nodes give to kubeadm.
func (c *Cluster) Documents(pool config.Pool, joinToken string) ([]Document, error) {
	join := joinConfiguration{
		header: headerOf(config.JoinKind),
		// A file spares the wait for the controller manager to sign cluster-info.
		Discovery:        discovery{discoveryFile{NodeDir + JoinKubeconfig}},
		NodeRegistration: nodeRegistration{CRISocket: "unix:///run/containerd/containerd.sock", ImagePullPolicy: "Never", Taints: c.config.TaintsOf(pool)},
	}
	var documents []Document
	if pool.IsControlPlane() {
		var err error
		if documents, err = c.staticPodPatches(); err != nil {
			return nil, err
		}
		if len(documents) > 0 {
			join.Patches = patches{NodeDir + patchesDir}
		}
		join.ControlPlane = joinControlPlane{unknownAddress}
		founding, err := c.initDocument(join, joinToken)
		if err != nil {
			return nil, err
		}
		proxy, err := c.kubeProxyPatch()
		if err != nil {
			return nil, err
		}
		documents = append(append(documents, founding), proxy...)
	}
	joinJSON, err := patchedForNode(c, config.JoinKind, pool, join)
	if err != nil {
		return nil, err
	}
	joining, err := yamlStream("kubeadm-join.yaml", joinJSON)
	return append(documents, joining), err
}

// initDocument makes the first control plane like those that join.
func (c *Cluster) initDocument(join joinConfiguration, joinToken string) (Document, error) {
	founder, initErr := patchedForNode(c, config.InitKind, c.config.ControlPlane, initConfiguration{
		header:           headerOf(config.InitKind),
		BootstrapTokens:  []bootstrapToken{{joinToken, c.config.Kubernetes.JoinTokenTTL.String()}},
		LocalAPIEndpoint: unknownAddress,
		NodeRegistration: join.NodeRegistration,
		Patches:          join.Patches,
	})
	kubelet, kubeletErr := patched(c.config, config.KubeletKind, kubeletConfiguration{headerOf(config.KubeletKind), "systemd", volumePluginDir})
	proxy, proxyErr := patched(c.config, config.KubeProxyKind, headerOf(config.KubeProxyKind))
	if err := errors.Join(initErr, kubeletErr, proxyErr); err != nil {
		return Document{}, err
	}
	return yamlStream("kubeadm-init.yaml", founder, c.document, kubelet, proxy)
}

// staticPodPatches let the control plane read its keys and data where SELinux enforces.
func (c *Cluster) staticPodPatches() (documents []Document, err error) {
	podType := nodeos.ByName(c.config.OS.Name).SystemPodType
	if podType == "" {
		return nil, nil
	}
	var patch podPatch
	patch.Spec.SecurityContext.SELinuxOptions.Type = podType
	contents, err := yaml.Marshal(patch)
	for _, pod := range []string{"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"} {
		documents = append(documents, Document{patchesDir + "/" + pod + "-selinux.yaml", string(contents)})
	}
	return documents, err
}

func headerOf(kind string) header { return header{config.APIVersionOf(kind), kind} }

func patched[T any](c *config.Config, kind string, document T) (json.RawMessage, error) {
	encoded, err := json.Marshal(document)
	if err != nil {
		return nil, err
	}
	for i, patch := range c.Kubernetes.ConfigPatches {
		if patch.Kind != kind {
			continue
		}
		if encoded, err = jsonpatch.MergePatch(encoded, patch.JSON); err != nil {
			return nil, fmt.Errorf("apply kubernetes.configPatches[%d]: %w", i, err)
		}
	}
	return encoded, nil
}

// patchedForNode is patched for the two kinds that register a node.
func patchedForNode[T any](c *Cluster, kind string, pool config.Pool, document T) (json.RawMessage, error) {
	encoded, err := patched(c.config, kind, document)
	if err != nil {
		return nil, err
	}
	return c.addKubeletFlags(encoded, pool)
}

func yamlStream(name string, documents ...json.RawMessage) (Document, error) {
	parts := make([]string, len(documents))
	for i, document := range documents {
		encoded, err := yaml.JSONToYAML(document)
		if err != nil {
			return Document{}, fmt.Errorf("write %s: %w", name, err)
		}
		parts[i] = string(encoded)
	}
	return Document{name, strings.Join(parts, "---\n")}, nil
}
