package config

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/builder/builder/pkg/imageref"
)

// The kinds of kubeadm's documents.
const (
	InitKind      = "InitConfiguration"
	JoinKind      = "JoinConfiguration"
	ClusterKind   = "ClusterConfiguration"
	KubeletKind   = "KubeletConfiguration"
	KubeProxyKind = "KubeProxyConfiguration"
)

type reservedField struct{ kind, path, fix string }

const (
	nodesRelyOnIt   = "remove it: the nodes' boot relies on builder's value"
	nameEachMachine = "give each machine its name under hosts, through DHCP or through its platform"
)

// reserved are the fields that other assets must agree with.
var reserved = []reservedField{
	{ClusterKind, "kubernetesVersion", "set kubernetes.version instead"},
	{ClusterKind, "controlPlaneEndpoint", "set kubernetes.endpoint instead"},
	{ClusterKind, "networking.podSubnet", "set networking.clusterNetwork instead"},
	{ClusterKind, "networking.serviceSubnet", "set networking.serviceNetwork instead"},
	{ClusterKind, "etcd.external", "set kubernetes.externalEtcd instead"},
	{ClusterKind, "certificatesDir", nodesRelyOnIt},
	{InitKind, "bootstrapTokens", "set kubernetes.joinTokenTTL instead"},
	{InitKind, "nodeRegistration.name", nameEachMachine},
	{InitKind, "patches", nodesRelyOnIt},
	{InitKind, "skipPhases", "set proxy.disabled or dns.disabled in a ClusterConfiguration patch instead"},
	{JoinKind, "nodeRegistration.name", nameEachMachine},
	{JoinKind, "patches", nodesRelyOnIt},
	{JoinKind, "discovery", nodesRelyOnIt},
	{JoinKind, "controlPlane", "remove it: the pool decides which nodes are control planes"},
}

const flagList = `a list of {name: NAME, value: "VALUE"}`

func (c checker) checkPatch(field string, patch Patch) {
	if !c.required(field+".kind", patch.Kind, "name the document to patch, such as "+KubeletKind) ||
		!c.oneOf(field+".kind", patch.Kind, InitKind, JoinKind, ClusterKind, KubeletKind, KubeProxyKind) {
		return
	}
	var version string
	if raw, set := lookUp(patch.JSON, "apiVersion"); set && (json.Unmarshal(raw, &version) != nil || version != APIVersionOf(patch.Kind)) {
		c.add(field+".apiVersion", "builder writes this document as "+APIVersionOf(patch.Kind), "write the patch for that version, and leave apiVersion out")
	}
	for _, r := range reserved {
		if _, set := lookUp(patch.JSON, r.path); set && r.kind == patch.Kind {
			c.add(child(field, r.path), "a patch may not change this", r.fix)
		}
	}
	for _, component := range []string{"apiServer", "controllerManager", "scheduler", "etcd.local"} {
		patchValue[[]Flag](c, field, patch, component+".extraArgs", flagList)
	}
	patchValue[[]Flag](c, field, patch, "nodeRegistration.kubeletExtraArgs", flagList)
	patchValue[[]Taint](c, field, patch, "nodeRegistration.taints", "a list of {key: KEY, value: VALUE, effect: EFFECT}")
	if patch.Kind == ClusterKind {
		c.checkClusterPatch(field, patch)
	}
}

// checkClusterPatch checks the fields that the image list is read from.
func (c checker) checkClusterPatch(field string, patch Patch) {
	if _, set := lookUp(patch.JSON, "etcd.local"); set && c.Kubernetes.ExternalEtcd.Enabled() {
		c.add(field+".etcd.local", "there is no local etcd with kubernetes.externalEtcd", "remove one of the two")
	}
	for _, path := range []string{"imageRepository", "dns.imageRepository", "etcd.local.imageRepository"} {
		if repository := patchValue[string](c, field, patch, path, "text"); repository != "" {
			c.checkRepository(child(field, path), repository)
		}
	}
	for _, path := range []string{"dns.imageTag", "etcd.local.imageTag"} {
		tag := patchValue[string](c, field, patch, path, "text, in quotes")
		if _, err := imageref.Parse("image:" + tag); tag != "" && err != nil {
			c.add(child(field, path), fmt.Sprintf("%q is not an image tag", tag), "write the tag alone, such as v1.12.1")
		}
	}
	for _, path := range []string{"dns.disabled", "proxy.disabled"} {
		patchValue[bool](c, field, patch, path, "true or false")
	}
}

func patchValue[T any](c checker, field string, patch Patch, path, wanted string) (value T) {
	if raw, set := lookUp(patch.JSON, path); set && json.Unmarshal(raw, &value) != nil {
		c.add(child(field, path), "this has the wrong type", "write "+wanted)
	}
	return value
}

// lookUp tells whether a merge patch touches path. Replacing or deleting one of
// its parents does.
func lookUp(patch json.RawMessage, path string) (value json.RawMessage, set bool) {
	for key := range strings.SplitSeq(path, ".") {
		var object map[string]json.RawMessage
		if json.Unmarshal(patch, &object) != nil || object == nil {
			return patch, true
		}
		if patch, set = object[key]; !set {
			return nil, false
		}
	}
	return patch, true
}

// APIVersionOf is the version in which builder writes a kind of document.
func APIVersionOf(kind string) string {
	switch kind {
	case KubeletKind:
		return "kubelet.config.k8s.io/v1beta1"
	case KubeProxyKind:
		return "kubeproxy.config.k8s.io/v1alpha1"
	}
	return "kubeadm.k8s.io/v1beta4"
}
