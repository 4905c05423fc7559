package config

import (
	"fmt"
	"slices"

	"github.com/builder/builder/pkg/containerd"
	"github.com/builder/builder/pkg/imageref"
)

// longestPoolName leaves room for the MAC in a host name.
const longestPoolName = 50

func (c checker) checkPools() {
	if !c.ControlPlane.IsControlPlane() {
		c.add("controlPlane.name", "the control plane has no other name", "remove this field")
	}
	c.checkPool("controlPlane", &c.ControlPlane, 1)
	if c.ControlPlane.Replicas == 2 && !c.Kubernetes.ExternalEtcd.Enabled() {
		c.warn("controlPlane.replicas", "an etcd of two members stops when either fails", "use 1 or 3")
	}
	seen := map[string]bool{ControlPlane: true}
	for i := range c.Compute {
		field, pool := item("compute", i), &c.Compute[i]
		c.label(field+".name", pool.Name, longestPoolName)
		if seen[pool.Name] {
			c.add(field+".name", "another pool is named "+pool.Name, "give each pool its own name (master means control-plane, worker means compute)")
		}
		seen[pool.Name] = true
		c.checkPool(field, pool, 0)
	}
	if !slices.ContainsFunc(c.Pools(), admitsCoreDNS) {
		c.warn("controlPlane.taints", "every pool with replicas has a taint that CoreDNS does not tolerate", "leave one pool without, or use the key CriticalAddonsOnly")
	}
}

func admitsCoreDNS(pool Pool) bool {
	return pool.Replicas > 0 && !slices.ContainsFunc(pool.Taints, func(taint Taint) bool {
		return taint.Repels() && taint.Key != "CriticalAddonsOnly" && taint != ControlPlaneTaint
	})
}

func (c checker) checkPool(field string, pool *Pool, fewest int) {
	if pool.Replicas < fewest {
		c.add(field+".replicas", fmt.Sprintf("%d is too few", pool.Replicas), fmt.Sprintf("use %d or more", fewest))
	}
	if c.has(field + ".architecture") {
		c.oneOf(field+".architecture", pool.Architecture, "amd64", "arm64")
	}
	c.checkLabels(field+".labels", *pool)
	c.checkTaints(field+".taints", pool.Taints)
	c.checkImages(field+".images", pool.Images)
	for i, overlay := range pool.Butane {
		c.required(item(field+".butane", i), overlay.Name, "name a Butane file")
	}
	for _, fault := range containerd.Check(pool.ContainerdConfig) {
		c.problems = append(c.problems, c.problem(field+".containerdConfig", fault.Message, fault.Fix))
	}
}

func (c checker) checkImages(field string, images []imageref.Ref) {
	for i, typed := range images {
		ref, err := imageref.Parse(string(typed))
		if err != nil {
			c.add(item(field, i), fmt.Sprintf("%q is not an image reference (%v)", typed, err), "write it as REGISTRY/NAME:TAG or REGISTRY/NAME@sha256:DIGEST")
			continue
		}
		if images[i] = ref; ref.Tag() == "latest" {
			c.warn(item(field, i), "by default a pod always pulls a :latest image, which fails offline",
				"use another tag, or set imagePullPolicy: IfNotPresent on its pods")
		}
	}
}
