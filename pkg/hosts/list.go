// Package hosts lists a cluster's machines, and makes room for their replacements.
package hosts

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/builder/builder/pkg/assetdir"
	"github.com/builder/builder/pkg/config"
	"github.com/builder/builder/pkg/roster"
)

// Host is what the config says of a machine, and what it last reported.
type Host struct {
	Name    string     `json:"name"`
	Pool    string     `json:"pool"`
	MAC     config.MAC `json:"mac,omitempty"`
	Address netip.Addr `json:"address,omitzero"`
	Stage   string     `json:"stage"`
	Detail  string     `json:"detail,omitempty"`
	Updated time.Time  `json:"updated,omitzero"`
}

// List returns the hosts of the config and those that have reported, pool by pool.
func List(dir assetdir.Dir, c *config.Config) ([]Host, error) {
	reports, err := roster.Load(dir)
	if err != nil {
		return nil, err
	}
	type key struct{ pool, name string }
	known, order := map[key]Host{}, map[string]int{}
	for i, pool := range c.Pools() {
		// A pool that has left the config comes last.
		order[pool.Name] = i - len(c.Pools())
		for _, host := range pool.Hosts {
			known[key{pool.Name, host.Name}] = Host{
				Name: host.Name, Pool: pool.Name, MAC: host.MAC, Address: c.NodeAddress(host, c.Networking.Families()[0]), Stage: "unseen",
			}
		}
	}
	for _, node := range reports.Nodes {
		listed := known[key{node.Pool, node.Name}]
		known[key{node.Pool, node.Name}] = Host{node.Name, node.Pool, listed.MAC, cmp.Or(node.Address, listed.Address), node.Stage, node.Detail, node.Updated}
	}
	all := slices.AppendSeq([]Host{}, maps.Values(known))
	slices.SortFunc(all, func(a, b Host) int {
		return cmp.Or(order[a.Pool]-order[b.Pool], strings.Compare(a.Pool, b.Pool), strings.Compare(a.Name, b.Name))
	})
	return all, nil
}

// Reset lets a machine be installed again. It asks nothing of the cluster, and
// tells whether a control plane is left for the new install to join.
func Reset(ctx context.Context, dir assetdir.Dir, name string, now time.Time) (canJoin bool, err error) {
	err = roster.Update(ctx, dir, func(nodes *roster.Roster) error {
		if !nodes.Reset(name, now) {
			return fmt.Errorf("no host named %q has reported, so there is nothing to reset; see `builder hosts list`", name)
		}
		canJoin = !nodes.Founded || nodes.JoinedIn(config.ControlPlane) > 0
		return nil
	})
	return canJoin, err
}
