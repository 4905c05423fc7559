// Package readiness tells what a cluster still lacks to be installed.
package readiness

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/builder/builder/pkg/assetdir"
	"github.com/builder/builder/pkg/config"
	"github.com/builder/builder/pkg/kubeapi"
	"github.com/builder/builder/pkg/node"
	"github.com/builder/builder/pkg/progress"
	"github.com/builder/builder/pkg/roster"
	"github.com/builder/builder/pkg/secrets"
)

const interval = 200 * time.Millisecond

// systemWorkloads are waited for if the cluster has them.
var systemWorkloads = []struct{ name, path string }{
	{"flannel", "kube-flannel/daemonsets/kube-flannel-ds"},
	{"kube-proxy", "kube-system/daemonsets/kube-proxy"},
	{"vSphere's controller manager", "kube-system/daemonsets/vsphere-cloud-controller-manager"},
	{"CoreDNS", "kube-system/deployments/coredns"},
}

// Wait returns once every pool has its replicas Ready and the add-ons run. It
// shows what is lacking whenever that changes.
func Wait(ctx context.Context, dir assetdir.Dir, c *config.Config, display *progress.Display) error {
	s, err := secrets.Load(dir)
	if err != nil {
		return err
	}
	cluster, err := kubeapi.New(c.Kubernetes.EndpointURL(), s, time.Now())
	if err != nil {
		return err
	}
	for shown := ""; ; {
		reports, err := roster.Load(dir)
		if err != nil {
			return err
		}
		lacking := strings.Join(survey(ctx, cluster, c, reports), "\n  ")
		if lacking == "" {
			return nil
		}
		if lacking != shown && ctx.Err() == nil {
			shown = lacking
			display.Printf("%s waiting for:\n  %s", time.Now().Format(time.TimeOnly), lacking)
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w, still waiting for:\n  %s\nOn a node, `journalctl -u 'builder-*' -u kubelet` says more", context.Cause(ctx), shown)
		case <-time.After(interval):
		}
	}
}

// workload is a Deployment or a DaemonSet; each leaves the other's fields zero.
type workload struct {
	Spec   struct{ Replicas int }
	Status struct{ ReadyReplicas, DesiredNumberScheduled, NumberReady int }
}

func survey(ctx context.Context, cluster *kubeapi.Client, c *config.Config, reports *roster.Roster) (lacking []string) {
	nodes, err := cluster.Nodes(ctx)
	if err != nil {
		lacking = append(lacking, fmt.Sprintf("the API at %s: %v", cluster.URL, err))
	}
	for _, pool := range c.Pools() {
		lacking = append(lacking, surveyPool(pool, nodes, reports)...)
	}
	if err != nil {
		return lacking
	}
	for _, addon := range systemWorkloads {
		found, err := kubeapi.Get[workload](ctx, cluster, "/apis/apps/v1/namespaces/"+addon.path)
		ready, wanted := found.Status.ReadyReplicas+found.Status.NumberReady, found.Spec.Replicas+found.Status.DesiredNumberScheduled
		if err != nil && !errors.Is(err, kubeapi.ErrNotFound) {
			lacking = append(lacking, fmt.Sprintf("%s: %v", addon.name, err))
		} else if ready < wanted {
			lacking = append(lacking, fmt.Sprintf("%s: %d of %d pods ready", addon.name, ready, wanted))
		}
	}
	return append(lacking, surveyManifests(ctx, cluster, c)...)
}

func surveyManifests(ctx context.Context, cluster *kubeapi.Client, c *config.Config) []string {
	found, err := kubeapi.Get[struct{ Data struct{ Status string } }](ctx, cluster, "/api/v1/namespaces/kube-system/configmaps/"+node.StatusConfigMap)
	switch notYet := errors.Is(err, kubeapi.ErrNotFound); {
	case found.Data.Status == "applied", notYet && len(c.Manifests) == 0:
		return nil
	case notYet:
		return []string{"a control plane to apply the manifests"}
	case err != nil:
		return []string{fmt.Sprintf("the manifests: %v", err)}
	}
	return []string{"a manifest to take: " + strings.Join(strings.Fields(found.Data.Status), " ")}
}

// lacks says why a node of the pool does not count yet, if so.
func lacks(n kubeapi.Node, pool config.Pool) string {
	name := n.Metadata.Name
	if status, reason := n.Ready(); status != "True" {
		return name + " is not Ready: " + reason
	}
	// A control plane's Node is Ready before its etcd has joined, and gets its role after.
	if _, marked := n.Metadata.Labels[config.ControlPlaneRole]; pool.IsControlPlane() && !marked {
		return name + " is still joining the control plane"
	}
	if slices.ContainsFunc(n.Spec.Taints, func(taint struct{ Key string }) bool { return taint.Key == config.UninitializedTaint }) {
		return name + " is not initialised: the cloud's controller manager must run, and find its machine"
	}
	_, missing := pool.SplitLabels()
	maps.DeleteFunc(missing, func(key, _ string) bool {
		_, has := n.Metadata.Labels[key]
		return has
	})
	if len(missing) > 0 {
		return fmt.Sprintf("%s lacks labels; if they are newer than the control plane, run: kubectl label node %[1]s %s", name, strings.Join(missing.Pairs(), " "))
	}
	return ""
}

func surveyPool(pool config.Pool, nodes []kubeapi.Node, reports *roster.Roster) []string {
	var details []string
	ready, registered := 0, map[string]bool{}
	for _, n := range nodes {
		if n.Metadata.Labels[config.PoolLabel] != pool.Name {
			continue
		}
		registered[n.Metadata.Name] = true
		if detail := lacks(n, pool); detail != "" {
			details = append(details, "  "+detail)
		} else {
			ready++
		}
	}
	if ready >= pool.Replicas {
		return nil
	}
	for _, report := range reports.Nodes {
		if report.Pool == pool.Name && (!registered[report.Name] || report.Stage == "failed") {
			details = append(details, "  "+report.String())
		}
	}
	if unheard := pool.Replicas - ready - len(details); unheard > 0 {
		details = append(details, fmt.Sprintf("  %d not heard from: boot with %s while `builder serve` runs", unheard, assetdir.Pointer(pool.Name)))
	}
	return slices.Insert(details, 0, fmt.Sprintf("%s: %d of %d nodes Ready", pool.Name, ready, pool.Replicas))
}
