package manifest

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/builder/builder/pkg/config"
)

// fixedLabels are a pool's labels that nobody changes later. An empty list is
// one that its nodes never have.
func fixedLabels(pool config.Pool) map[string][]string {
	fixed := map[string][]string{config.PoolLabel: {pool.Name}, config.ControlPlaneRole: nil}
	for _, prefix := range []string{"", "beta."} {
		fixed[prefix+"kubernetes.io/os"], fixed[prefix+"kubernetes.io/arch"] = []string{"linux"}, []string{pool.Architecture}
	}
	if pool.IsControlPlane() {
		fixed[config.ControlPlaneRole] = []string{""}
	}
	return fixed
}

// mayRunOn tells whether any labels and taints could bring the pod to the pool.
func (p pod) mayRunOn(pool config.Pool) bool {
	fixed := fixedLabels(pool)
	return p.selects(func(r requirement) bool {
		value, isFixed := fixed[r.Key]
		return !isFixed || r.holdsFor(value)
	})
}

// runsOn tells whether the scheduler may pick the pool as the config has it.
func (p pod) runsOn(c *config.Config, pool config.Pool) bool {
	labels := map[string][]string{}
	for key, value := range pool.Labels {
		labels[key] = []string{value}
	}
	maps.Copy(labels, fixedLabels(pool))
	return p.NodeName == "" && !p.needsDevice() &&
		p.selects(func(r requirement) bool { return r.holdsFor(labels[r.Key]) }) &&
		!slices.ContainsFunc(c.TaintsOf(pool), func(t config.Taint) bool { return t.Repels() && !p.tolerates(t) })
}

// needsDevice tells whether the pod asks for a resource such as example.com/gpu.
func (p pod) needsDevice() bool {
	for _, c := range p.containers() {
		for name := range c.Resources.Limits {
			if strings.Contains(name, "/") {
				return true
			}
		}
	}
	return false
}

func (p pod) selects(holds func(requirement) bool) bool {
	for key, value := range p.NodeSelector {
		if !holds(requirement{key, "In", []string{value}}) {
			return false
		}
	}
	terms := p.Affinity.NodeAffinity.Required.NodeSelectorTerms
	return len(terms) == 0 || slices.ContainsFunc(terms, func(t term) bool {
		return !slices.ContainsFunc(slices.Concat(t.MatchExpressions, t.MatchFields), func(r requirement) bool { return !holds(r) })
	})
}

// holdsFor takes a label's value, or none.
func (r requirement) holdsFor(value []string) bool {
	isIn := len(value) > 0 && slices.Contains(r.Values, value[0])
	switch r.Operator {
	case "In":
		return isIn
	case "NotIn":
		return !isIn
	case "Exists":
		return len(value) > 0
	case "DoesNotExist":
		return len(value) == 0
	}
	have, err := strconv.Atoi(strings.Join(value, ""))
	bound, _ := strconv.Atoi(strings.Join(r.Values, ""))
	return err == nil && (r.Operator == "Gt" && have > bound || r.Operator == "Lt" && have < bound)
}

func (p pod) tolerates(taint config.Taint) bool {
	return slices.ContainsFunc(p.Tolerations, func(t toleration) bool {
		return (t.Effect == "" || t.Effect == taint.Effect) && (t.Key == "" || t.Key == taint.Key) && (t.Operator == "Exists" || t.Value == taint.Value)
	})
}
