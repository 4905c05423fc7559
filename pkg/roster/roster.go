// Package roster records who founded the cluster and how far each node has come.
package roster

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/builder/builder/pkg/assetdir"
	"github.com/builder/builder/pkg/durable"
)

const (
	formatVersion = 1
	// mostNodes keeps a leaked token from filling the disk.
	mostNodes = 20_000
)

const (
	// Joined is a node's last stage.
	Joined = "joined"
	// AwaitsReinstall is the stage of one that was reset.
	AwaitsReinstall = "reset"
)

// Machine is one install: the same hardware has a new ID once reinstalled.
type Machine struct {
	ID   string `json:"id"`
	Name string `json:"name"`
}

// Node is a machine's latest report.
type Node struct {
	Machine
	Pool    string     `json:"pool"`
	Address netip.Addr `json:"address,omitzero"`
	Stage   string     `json:"stage"`
	Detail  string     `json:"detail,omitempty"`
	Updated time.Time  `json:"updated"`
}

func (n Node) String() string {
	return strings.TrimSpace(fmt.Sprintf("%s (%s): %s %s", n.Name, n.Pool, n.Stage, n.Detail))
}

// Roster is the content of state/cluster.json.
type Roster struct {
	Version int `json:"version"`
	// Founder has the founding grant.
	Founder Machine `json:"founder,omitzero"`
	// Founded is set once a control plane has joined, and never cleared.
	Founded bool   `json:"founded"`
	Nodes   []Node `json:"nodes"`
}

// Load reads the directory's roster; without one, it returns an empty roster.
func Load(dir assetdir.Dir) (*Roster, error) {
	roster := &Roster{Version: formatVersion}
	if err := durable.ReadJSON(dir.Path(assetdir.ClusterState), formatVersion, roster); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return roster, nil
}

// Update applies change under a lock, and returns once the result is on disk.
func Update(ctx context.Context, dir assetdir.Dir, change func(*Roster) error) error {
	unlock, err := durable.Lock(ctx, dir.Path(assetdir.ClusterMutex), nil)
	if err != nil {
		return err
	}
	defer unlock()
	roster, err := Load(dir)
	if err != nil {
		return err
	}
	if err := change(roster); err != nil {
		return err
	}
	return durable.WriteJSON(dir.Path(assetdir.ClusterState), roster, 0o644)
}

// Refusal is a change that the roster's rules forbid.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Grant lets one machine found the cluster. It may ask again until it has.
func (r *Roster) Grant(machine Machine) error {
	switch {
	case r.Founded:
		return Refusal("the cluster is founded already")
	case r.Founder.ID == "":
		r.Founder = machine
	case r.Founder.ID != machine.ID:
		return Refusal(fmt.Sprintf("an install on %s is founding the cluster; if that one was wiped before it finished, run `builder hosts reset %[1]s`", r.Founder.Name))
	}
	return nil
}

// Report records a node's progress. A control plane that has joined stays
// joined, whatever a reinstall under its name reports.
func (r *Roster) Report(node Node, isControlPlane bool) error {
	r.Founded = r.Founded || isControlPlane && node.Stage == Joined
	i := slices.IndexFunc(r.Nodes, func(known Node) bool { return known.Pool == node.Pool && known.Name == node.Name })
	switch {
	case i < 0 && len(r.Nodes) >= mostNodes:
		return Refusal(fmt.Sprintf("the roster holds %d nodes already", mostNodes))
	case i < 0:
		r.Nodes = append(r.Nodes, node)
	case r.Nodes[i].Stage != Joined || node.Stage == Joined || !isControlPlane:
		r.Nodes[i] = node
	}
	return nil
}

// Reset makes room for a reinstall, and tells whether the roster knew the name.
func (r *Roster) Reset(name string, now time.Time) (known bool) {
	for i := range r.Nodes {
		if node := &r.Nodes[i]; node.Name == name {
			node.Stage, node.Detail, node.Updated, known = AwaitsReinstall, "", now.UTC(), true
		}
	}
	return r.takeGrantFrom(name) || known
}

// Remove forgets a node.
func (r *Roster) Remove(name string) {
	r.Nodes = slices.DeleteFunc(r.Nodes, func(node Node) bool { return node.Name == name })
	r.takeGrantFrom(name)
}

// takeGrantFrom lets another install found a cluster that name never finished.
func (r *Roster) takeGrantFrom(name string) bool {
	held := !r.Founded && r.Founder.Name == name
	if held {
		r.Founder = Machine{}
	}
	return held
}

// JoinedIn counts a pool's members.
func (r *Roster) JoinedIn(pool string) (count int) {
	for _, node := range r.Nodes {
		if node.Pool == pool && node.Stage == Joined {
			count++
		}
	}
	return count
}
