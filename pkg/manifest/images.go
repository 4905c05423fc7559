package manifest

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/builder/builder/pkg/config"
	"github.com/builder/builder/pkg/imageref"
)

// Use is an image that a pod names.
type Use struct {
	Image imageref.Ref
	// Where is the manifest's file and line.
	Where string

	pod    pod
	object *Object
	typed  string
	// only, if not empty, names the pools that may get the image.
	only []string
}

var containerName = regexp.MustCompile(`^[-a-z0-9]+$`)

// fullReference has a registry and a version, so it is hardly anything but an image.
var fullReference = regexp.MustCompile(`^[-a-z0-9]+(\.[-a-z0-9]+)+(/[-\w.]+)+(:v?\d[-\w.]*|@sha256:\w+)$`)

// Only keeps the image to the pools named, if there are any.
func (u Use) Only(pools ...string) Use {
	u.only = pools
	return u
}

// EmbeddedIn tells whether the pool gets the image: it does wherever the pod could run.
func (u Use) EmbeddedIn(pool config.Pool) bool {
	return (len(u.only) == 0 || slices.Contains(u.only, pool.Name)) && u.pod.mayRunOn(pool)
}

// Uses returns the object's images, and every pull that cannot be made offline.
func (o *Object) Uses(c *config.Config) (uses []Use, problems config.Problems) {
	add := func(p pod, typed, policy string) {
		ref, err := imageref.Parse(typed)
		if err != nil {
			// A custom resource may hold a pattern or a patch in a pod's shape.
			if o.isWorkload() {
				problems = append(problems, o.problem(typed, fmt.Sprintf("%q is not an image reference", typed), "write it as REGISTRY/NAME:TAG, with no placeholder left"))
			}
			return
		}
		at := o.problem(typed, "", "")
		uses = append(uses, Use{Image: ref, Where: fmt.Sprintf("%s:%d", at.File, at.Line), pod: p, object: o, typed: typed})
		isLatest := ref.Tag() == "latest" || strings.Contains(typed, ":latest@")
		if (policy == "Always" || policy == "" && isLatest) && !nodesCanPull(c, ref) {
			problems = append(problems, o.problem(typed, "the pod pulls "+typed+" at every start, which fails offline",
				"set its imagePullPolicy to IfNotPresent, or give its registry a mirror with `nodes: true`"))
		}
	}
	misfit := o.eachPod(func(_ tree, p pod) {
		for _, c := range p.containers() {
			// One without an image amends a workload, and Istio's webhook replaces auto.
			// A policy's pattern has no container's name.
			if c.Image != "" && c.Image != "auto" && (o.isWorkload() || containerName.MatchString(c.Name)) {
				add(p, c.Image, c.ImagePullPolicy)
			}
		}
		for _, volume := range p.Volumes {
			if volume.Image.Reference != "" {
				add(p, volume.Image.Reference, volume.Image.PullPolicy)
			}
		}
	})
	// An operator starts the image of its resource, by the selectors that stand beside it.
	walk(o.tree, func(part tree) {
		typed, _ := part["image"].(string)
		if !o.isWorkload() && fullReference.MatchString(typed) && !slices.ContainsFunc(uses, func(u Use) bool { return u.typed == typed }) {
			p, _ := as[pod](part)
			policy, _ := part["imagePullPolicy"].(string)
			add(p, typed, policy)
		}
	})
	if misfit != nil {
		problems = append(problems, o.problem("containers", "its pod spec cannot be read ("+misfit.Error()+")", "put numbers and true or false in quotes where Kubernetes wants text"))
	}
	return uses, problems
}

func nodesCanPull(c *config.Config, ref imageref.Ref) bool {
	return slices.ContainsFunc(c.Mirrors, func(m config.Mirror) bool { return m.Nodes && strings.HasPrefix(string(ref), m.Source+"/") })
}

// CheckEmbedded finds the pods that may be sent to a pool that lacks their image.
// has tells what a pool carries.
func (s *Set) CheckEmbedded(c *config.Config, pool config.Pool, has func(imageref.Ref) bool) (problems config.Problems) {
	for _, use := range s.Uses {
		if !has(use.Image) && use.pod.runsOn(c, pool) && !nodesCanPull(c, use.Image) {
			problems = append(problems, use.object.problem(use.typed,
				fmt.Sprintf("its pod may run on %s, which would have to pull %s", pool.Name, use.typed),
				fmt.Sprintf("give the pod a nodeSelector such as {%s: %s}, or add %s to this manifest's pools", config.PoolLabel, use.only[0], pool.Name)))
		}
	}
	return problems
}

// checkCalicoOperator is for the one common pod network whose pods are in no manifest.
func (o *Object) checkCalicoOperator(c *config.Config, embedded map[imageref.Ref]bool) config.Problems {
	if o.Kind != "Installation" || !strings.HasPrefix(o.APIVersion, "operator.tigera.io/") ||
		slices.ContainsFunc(c.Mirrors, func(m config.Mirror) bool { return m.Nodes }) {
		return nil
	}
	for ref := range embedded {
		if path.Base(ref.Repository()) == "node" {
			return nil
		}
	}
	return config.Problems{o.problem("", "Calico's operator will start images that no manifest names",
		"list calico/node and the others under `images`, or use Calico's plain calico.yaml")}
}
