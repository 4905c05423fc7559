package config

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Labels and taints with a meaning of their own.
const (
	// PoolLabel names each Node's pool. A kubelet may set labels with this prefix.
	PoolLabel        = "node.kubernetes.io/pool"
	ControlPlaneRole = "node-role.kubernetes.io/control-plane"
	MasterRole       = "node-role.kubernetes.io/master"
	// UninitializedTaint is on a Node until the cloud's controller manager has found its machine.
	UninitializedTaint = "node.cloudprovider.kubernetes.io/uninitialized"
	NoSchedule         = "NoSchedule"
)

// Labels are a Node's.
type Labels map[string]string

// Pairs returns each as KEY=VALUE, sorted.
func (l Labels) Pairs() (pairs []string) {
	for _, key := range slices.Sorted(maps.Keys(l)) {
		pairs = append(pairs, key+"="+l[key])
	}
	return pairs
}

// Taint keeps pods off a Node.
type Taint struct {
	Key    string `yaml:"key" json:"key"`
	Value  string `yaml:"value" json:"value,omitempty"`
	Effect string `yaml:"effect" json:"effect"`
}

// ControlPlaneTaint is kubeadm's.
var ControlPlaneTaint = Taint{Key: ControlPlaneRole, Effect: NoSchedule}

var (
	kubernetesLabel = regexp.MustCompile(`^(.*\.)?(kubernetes|k8s)\.io/`)
	kubeletLabel    = regexp.MustCompile(`^((.*\.)?(kubelet|node)\.kubernetes\.io/.*|(topology|failure-domain\.beta)\.kubernetes\.io/(zone|region)|beta\.kubernetes\.io/instance-type)$`)
	kubeletsOwn     = regexp.MustCompile(`^(beta\.)?kubernetes\.io/(hostname|os|arch)$`)
	labelWord       = regexp.MustCompile(`^[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$`)
)

func kubeletMaySet(key string) bool {
	return !kubernetesLabel.MatchString(key) || kubeletLabel.MatchString(key)
}

// SplitLabels returns the labels that the pool's kubelets set, and those that
// only an administrator may: a kubelet that is given one does not start.
func (p Pool) SplitLabels() (byKubelet, byAdmin Labels) {
	byKubelet, byAdmin = Labels{PoolLabel: p.Name}, Labels{}
	for key, value := range p.Labels {
		if kubeletMaySet(key) {
			byKubelet[key] = value
		} else {
			byAdmin[key] = value
		}
	}
	return byKubelet, byAdmin
}

// TaintsOf returns all that a pool's Nodes register with. With no compute
// replicas, workloads run on the control plane.
func (c *Config) TaintsOf(pool Pool) []Taint {
	taints := append([]Taint{}, pool.Taints...)
	if pool.IsControlPlane() && c.ComputeReplicas() > 0 && !slices.ContainsFunc(taints, ControlPlaneTaint.collides) {
		taints = append(taints, ControlPlaneTaint)
	}
	return taints
}

// Repels tells whether the taint keeps off every pod that does not tolerate it.
func (t Taint) Repels() bool { return t.Effect != "PreferNoSchedule" }

func (t Taint) collides(other Taint) bool { return t.Key == other.Key && t.Effect == other.Effect }

func (c checker) checkLabels(field string, pool Pool) {
	for _, key := range slices.Sorted(maps.Keys(pool.Labels)) {
		switch name := child(field, key); {
		case key == PoolLabel || kubeletsOwn.MatchString(key):
			c.add(name, "each node sets this label itself", "remove it")
		case !pool.IsControlPlane() && (key == ControlPlaneRole || key == MasterRole):
			c.add(name, "this label marks the control plane", "remove it")
		default:
			c.checkKeyValue(name, key, pool.Labels[key])
		}
	}
}

func (c checker) checkKeyValue(field, key, value string) {
	const fix = "use up to 63 letters, digits and inner hyphens, dots or underscores"
	prefix, name, hasPrefix := strings.Cut(key, "/")
	if !hasPrefix {
		name = prefix
	}
	if !labelWord.MatchString(name) || hasPrefix && !isDNSName(prefix) {
		c.add(field, fmt.Sprintf("%q is not a valid key", key), fix+", after an optional DOMAIN/")
	}
	if value != "" && !labelWord.MatchString(value) {
		c.add(field, fmt.Sprintf("%q is not a valid value", value), fix)
	}
}

func (c checker) checkTaints(field string, taints []Taint) {
	for i, taint := range taints {
		name := item(field, i)
		c.checkKeyValue(name, taint.Key, taint.Value)
		if c.required(name+".effect", taint.Effect, "write the taint as KEY=VALUE:NoSchedule") {
			c.oneOf(name+".effect", taint.Effect, NoSchedule, "PreferNoSchedule", "NoExecute")
		}
		if slices.ContainsFunc(taints[:i], taint.collides) {
			c.add(name, "an earlier taint has this key and effect", "keep one of the two")
		}
	}
}
