package hosts

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/builder/builder/pkg/assetdir"
	"github.com/builder/builder/pkg/config"
	"github.com/builder/builder/pkg/kubeapi"
	"github.com/builder/builder/pkg/roster"
	"github.com/builder/builder/pkg/secrets"
)

// Remove takes a dead machine out of etcd, the cluster and the roster, in that
// order, so that it can be run again after an interruption. It returns what it removed.
func Remove(ctx context.Context, dir assetdir.Dir, c *config.Config, name string, now time.Time) (removed []string, err error) {
	s, err := secrets.Load(dir)
	if err != nil {
		return nil, err
	}
	reports, err := roster.Load(dir)
	if err != nil {
		return nil, err
	}
	api, err := kubeapi.New(c.Kubernetes.EndpointURL(), s, now)
	if err != nil {
		return nil, err
	}
	nodes, err := api.Nodes(ctx)
	if err != nil {
		return nil, fmt.Errorf("the API at %s: %w; nothing was removed. Without most of its control planes running, etcd takes no change, so bring one back first", api.URL, err)
	}
	target := identify(name, nodes, reports)
	// A dead machine is known by its silence, so it is asked while etcd is.
	isRunning := make(chan bool, 1)
	go func() {
		isRunning <- target.isHeardFrom && api.Do(ctx, http.MethodGet, "/api/v1/nodes/"+name+"/proxy/healthz") == nil
	}()
	var leaving *departure
	if !c.Kubernetes.ExternalEtcd.Enabled() && !target.isCompute {
		if leaving, err = planDeparture(ctx, api, s, target, now); err != nil {
			return nil, err
		}
	}
	switch {
	case leaving == nil && !target.hasNode && !target.hasReported:
		return nil, fmt.Errorf("the cluster has no host named %q; see `builder hosts list`", name)
	case <-isRunning:
		return nil, fmt.Errorf("%s is still running; drain it and switch it off first", name)
	}
	if leaving != nil {
		if err := leaving.remove(ctx); err != nil {
			return nil, fmt.Errorf("remove the etcd member of %s: %w", name, err)
		}
		removed = append(removed, "its etcd member")
	}
	if target.hasNode {
		if err := api.Do(ctx, http.MethodDelete, "/api/v1/nodes/"+name); err != nil && !errors.Is(err, kubeapi.ErrNotFound) {
			return removed, fmt.Errorf("delete the Node %s: %w; run this again", name, err)
		}
		removed = append(removed, "its Node")
	}
	if target.hasReported {
		removed = append(removed, "its record")
	}
	return removed, roster.Update(ctx, dir, func(nodes *roster.Roster) error {
		nodes.Remove(name)
		return nil
	})
}

// machine is what the cluster and the roster know of a name.
type machine struct {
	name                            string
	addresses                       []string
	hasNode, hasReported, isCompute bool
	// isHeardFrom tells a running machine from one whose address another has taken.
	isHeardFrom bool
}

func identify(name string, nodes []kubeapi.Node, reports *roster.Roster) machine {
	m := machine{name: name}
	var pools []string
	for _, node := range nodes {
		if node.Metadata.Name == name {
			m.hasNode, pools = true, append(pools, node.Metadata.Labels[config.PoolLabel])
			status, _ := node.Ready()
			m.isHeardFrom = status != "Unknown"
			for _, address := range node.Status.Addresses {
				m.addresses = append(m.addresses, address.Address)
			}
		}
	}
	for _, node := range reports.Nodes {
		if node.Name == name {
			m.hasReported, pools, m.addresses = true, append(pools, node.Pool), append(m.addresses, node.Address.String())
		}
	}
	m.isCompute = len(pools) > 0 && !slices.Contains(pools, config.ControlPlane) && !slices.Contains(pools, "")
	return m
}
