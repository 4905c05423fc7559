// Package readiness tells what a cluster still lacks to be installed.
package readiness

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/builder/builder/pkg/assetdir"
	"github.com/builder/builder/pkg/config"
	"github.com/builder/builder/pkg/progress"
	"github.com/builder/builder/pkg/roster"
	"github.com/builder/builder/pkg/secrets"
)

const interval = 200 * time.Millisecond

// systemWorkloads are waited for if the cluster has them.
var systemWorkloads = []struct{ name, path string }{
	{"flannel", "kube-flannel/daemonsets/kube-flannel-ds"},
	{"kube-proxy", "kube-system/daemonsets/kube-proxy"},
	{"CoreDNS", "kube-system/deployments/coredns"},
}

// Wait returns once every pool has its replicas Ready and the add-ons run. It
// shows what is lacking whenever that changes.
func Wait(ctx context.Context, dir assetdir.Dir, c *config.Config, display *progress.Display) error {
	s, err := secrets.Load(dir)
	if err != nil {
		return err
	}
	cluster, err := newAPI(c.Kubernetes.EndpointURL(), s)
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

func survey(ctx context.Context, cluster api, c *config.Config, reports *roster.Roster) (lacking []string) {
	nodes, err := get[struct{ Items []node }](ctx, cluster, "/api/v1/nodes")
	if err != nil {
		lacking = append(lacking, fmt.Sprintf("the API at %s: %v", cluster.url, err))
	}
	for _, pool := range c.Pools() {
		lacking = append(lacking, surveyPool(pool, nodes.Items, reports)...)
	}
	if err != nil {
		return lacking
	}
	for _, addon := range systemWorkloads {
		found, err := get[workload](ctx, cluster, "/apis/apps/v1/namespaces/"+addon.path)
		ready, wanted := found.Status.ReadyReplicas+found.Status.NumberReady, found.Spec.Replicas+found.Status.DesiredNumberScheduled
		if err != nil && !errors.Is(err, errNotFound) {
			lacking = append(lacking, fmt.Sprintf("%s: %v", addon.name, err))
		} else if ready < wanted {
			lacking = append(lacking, fmt.Sprintf("%s: %d of %d pods ready", addon.name, ready, wanted))
		}
	}
	return lacking
}

func surveyPool(pool config.Pool, nodes []node, reports *roster.Roster) []string {
	var details []string
	ready, registered := 0, map[string]bool{}
	for _, n := range nodes {
		if n.Metadata.Labels[config.PoolLabel] != pool.Name {
			continue
		}
		for _, condition := range n.Status.Conditions {
			if condition.Type != "Ready" {
				continue
			}
			if registered[n.Metadata.Name] = true; condition.Status == "True" {
				ready++
			} else {
				details = append(details, fmt.Sprintf("  %s is not Ready: %s", n.Metadata.Name, condition.Message))
			}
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
