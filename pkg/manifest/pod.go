package manifest

import (
	"encoding/json"
	"slices"
)

// pod is what builder reads of a pod's spec.
type pod struct {
	Containers, InitContainers, EphemeralContainers []container
	Volumes                                         []struct {
		Image struct{ Reference, PullPolicy string }
	}
	NodeName     string
	NodeSelector map[string]string
	Affinity     struct {
		NodeAffinity struct {
			Required struct{ NodeSelectorTerms []term } `json:"requiredDuringSchedulingIgnoredDuringExecution"`
		}
	}
	Tolerations []toleration
}

type container struct {
	Name, Image, ImagePullPolicy string
	Command, Args                []string
	Resources                    struct{ Limits map[string]json.RawMessage }
}

type term struct {
	MatchExpressions, MatchFields []requirement
}

type requirement struct {
	Key, Operator string
	Values        []string
}

type toleration struct{ Key, Operator, Value, Effect string }

func (p pod) containers() []container {
	return slices.Concat(p.InitContainers, p.Containers, p.EphemeralContainers)
}

// eachPod finds pod specs by their shape, so it covers every workload kind and
// the custom resources that hold one. Only in a workload is a misfit a fault.
func (o *Object) eachPod(visit func(spec tree, p pod)) (misfit error) {
	walk(o.tree, func(spec tree) {
		_, hasContainers := spec["containers"].([]any)
		if _, hasInit := spec["initContainers"].([]any); !hasContainers && !hasInit {
			return
		}
		if p, err := as[pod](spec); err == nil {
			visit(spec, p)
		} else if o.isWorkload() {
			misfit = err
		}
	})
	return misfit
}
