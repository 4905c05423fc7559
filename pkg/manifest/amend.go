package manifest

import (
	"bytes"
	"maps"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/builder/builder/pkg/config"
)

var (
	// startTaints are on a control plane until its controller manager has run.
	startTaints = []config.Taint{
		config.ControlPlaneTaint,
		{Key: "node.kubernetes.io/not-ready", Effect: config.NoSchedule},
		{Key: config.UninitializedTaint, Value: "true", Effect: config.NoSchedule},
	}
	controllerManagerImage = regexp.MustCompile(`cloud-(controller-manager|provider)`)
)

// amend changes the copy that is applied, so that what was written for `master`,
// and a cloud's controller manager, are scheduled. It says what it did.
func (o *Object) amend(c *config.Config) (notes config.Problems, err error) {
	note := func(near, message, done string) {
		notes = append(notes, o.problem(near, message, "the copy that is applied "+done))
	}
	if bytes.Contains(o.text, []byte(config.MasterRole)) {
		renamed := o.renameSelectors()
		if renamed {
			note(config.MasterRole, "it selects nodes by "+config.MasterRole+", which none has", "selects by "+config.ControlPlaneRole)
		}
		if o.tolerateBothRoles(c, renamed) {
			note(config.MasterRole, "it knows the control plane as master alone", "also tolerates "+config.ControlPlaneRole)
		}
	}
	if c.CloudProvider.Name == config.ExternalCloud {
		_ = o.eachPod(func(spec tree, p pod) {
			if !p.isControllerManager() {
				return
			}
			if added := tolerate(spec, p, slices.Concat(startTaints, c.ControlPlane.Taints)...); len(added) > 0 {
				note("", "a cloud's controller manager must start on a control plane that is not ready", "also tolerates "+strings.Join(added, ", "))
			}
		})
	}
	if len(notes) > 0 {
		o.text, err = yaml.Marshal(o.tree)
	}
	return notes, err
}

func (p pod) isControllerManager() bool {
	return slices.ContainsFunc(p.Containers, func(c container) bool { return controllerManagerImage.MatchString(c.Image) })
}

// tolerate returns the keys of the tolerations that it had to add.
func tolerate(spec tree, p pod, taints ...config.Taint) (added []string) {
	for _, taint := range taints {
		if !p.tolerates(taint) {
			list, _ := spec["tolerations"].([]any)
			spec["tolerations"] = append(list, tree{"key": taint.Key, "operator": "Exists", "effect": taint.Effect})
			added = append(added, taint.Key)
		}
	}
	return added
}

func (o *Object) tolerateBothRoles(c *config.Config, selectedMaster bool) (changed bool) {
	// A custom resource may have tolerations with no pod spec around them.
	walk(o.tree, func(spec tree) {
		tolerations, _ := as[[]toleration](spec["tolerations"])
		if slices.ContainsFunc(tolerations, func(t toleration) bool { return t.Key == config.MasterRole }) {
			changed = len(tolerate(spec, pod{Tolerations: tolerations}, config.ControlPlaneTaint)) > 0 || changed
		}
	})
	_ = o.eachPod(func(spec tree, p pod) {
		if selectedMaster && p.mayRunOn(c.ControlPlane) && !slices.ContainsFunc(c.Compute, p.mayRunOn) {
			changed = len(tolerate(spec, p, config.ControlPlaneTaint)) > 0 || changed
		}
	})
	return changed
}

func (o *Object) renameSelectors() (changed bool) {
	walk(o.tree, func(spec tree) {
		affinity, _ := spec["nodeAffinity"].(tree)
		for _, selector := range slices.AppendSeq([]any{spec["nodeSelector"], spec["nodeSelectors"]}, maps.Values(affinity)) {
			changed = renameIn(selector) || changed
		}
	})
	return changed
}

// renameIn leaves expressions alone where another names the control plane. The
// label's value was "true" in some distributions; kubeadm's is empty.
func renameIn(selector any) (changed bool) {
	knowsBoth := false
	walk(selector, func(part tree) { knowsBoth = knowsBoth || part["key"] == config.ControlPlaneRole })
	walk(selector, func(part tree) {
		if _, found := part[config.MasterRole]; found {
			delete(part, config.MasterRole)
			part[config.ControlPlaneRole], changed = "", true
		}
		if part["key"] == config.MasterRole && !knowsBoth {
			operator := "Exists"
			if part["operator"] == "NotIn" || part["operator"] == "DoesNotExist" {
				operator = "DoesNotExist"
			}
			delete(part, "values")
			part["key"], part["operator"], changed = config.ControlPlaneRole, operator, true
		}
	})
	return changed
}
