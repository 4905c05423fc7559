// Package assets wires builder's asset graph. Each asset names its parents and
// leaves the work to pkg/.
package assets

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/builder/builder/graph"
	"github.com/builder/builder/pkg/assetdir"
	"github.com/builder/builder/pkg/cache"
	"github.com/builder/builder/pkg/config"
	"github.com/builder/builder/pkg/durable"
	"github.com/builder/builder/pkg/fetch"
	"github.com/builder/builder/pkg/imageref"
	"github.com/builder/builder/pkg/lockfile"
	"github.com/builder/builder/pkg/nodeimage"
	"github.com/builder/builder/pkg/progress"
)

// The targets.
const (
	IgnitionConfigs = "ignition-configs"
	Manifests       = "manifests"
	Images          = "images"
)

// Targets lists them.
var Targets = []string{IgnitionConfigs, Manifests, Images}

// Options is what one run is asked for.
type Options struct {
	Dir     assetdir.Dir
	Config  *config.Config
	Cache   *cache.Cache
	Display *progress.Display
	Now     func() time.Time
	// Pool, if set, narrows the targets to that pool.
	Pool    string
	Offline bool
	// Update resolves every name again, whatever the lock says.
	Update bool
	Force  bool
	// ShowWarnings is for what is valid but likely a mistake, or was changed for the user.
	ShowWarnings bool
}

// Assets is the graph for one config. Run it once.
type Assets struct {
	Options
	graph      *graph.Graph
	fetcher    *fetch.Fetcher
	nodeImages *nodeimage.Builder
	cluster    clusterAssets
	// lock is nil until the run has read it.
	lock *lockfile.Lock
	// pools are those that the targets cover.
	pools   []poolAssets
	targets map[string]graph.Asset
	// warned holds each config.Problem that was shown, as pools may share a file.
	warned sync.Map
}

// New wires the graph. It reads and writes nothing.
func New(options Options) (*Assets, error) {
	a := &Assets{Options: options, graph: graph.New(string(options.Dir), options.Dir.Path(assetdir.BuildState))}
	var only config.Pool
	var err error
	if a.Pool != "" {
		if only, err = a.Config.Pool(a.Pool); err != nil {
			return nil, err
		}
	}
	if a.Offline {
		a.fetcher = fetch.Offline(a.Cache)
	} else if a.fetcher, err = fetch.New(a.Config, a.Cache, a.Display); err != nil {
		return nil, err
	}
	a.nodeImages = &nodeimage.Builder{Dir: a.Dir, Cache: a.Cache, Display: a.Display}
	a.warn(a.Config.Warnings)
	a.cluster = a.wireCluster()
	members := map[string][]graph.Asset{IgnitionConfigs: {a.cluster.gitIgnore, a.cluster.serverCA}, Manifests: {a.cluster.gitIgnore}}
	for _, pool := range a.Config.Pools() {
		wired := a.wirePool(pool)
		if a.Pool != "" && pool.Name != only.Name {
			continue
		}
		a.pools = append(a.pools, wired)
		members[IgnitionConfigs] = append(members[IgnitionConfigs], wired.ignition...)
		members[Manifests] = append(members[Manifests], wired.manifests)
		members[Images] = append(members[Images], wired.cached)
		if pool.IsControlPlane() {
			members[IgnitionConfigs] = append(members[IgnitionConfigs], a.cluster.kubeconfig)
		}
	}
	a.targets = map[string]graph.Asset{}
	for _, name := range Targets {
		a.targets[name] = graph.Target(a.graph, name, members[name]...)
	}
	return a, nil
}

// Plan tells what Build would do for the targets.
func (a *Assets) Plan(ctx context.Context, targets ...string) ([]graph.Step, error) {
	var roots []graph.Asset
	for _, name := range targets {
		roots = append(roots, a.targets[name])
	}
	return a.graph.Plan(ctx, roots...)
}

func (a *Assets) warn(warnings config.Problems) {
	for _, warning := range warnings {
		if _, shown := a.warned.LoadOrStore(warning, nil); a.ShowWarnings && !shown {
			a.Display.Printf("warning: %s", warning)
		}
	}
}

// Validate reads and checks every file that the config names, with no network and no secrets.
func (a *Assets) Validate(ctx context.Context) error {
	var checks []graph.Asset
	for _, pool := range a.pools {
		checks = append(checks, pool.wants, pool.checked)
	}
	_, err := a.graph.Plan(ctx, checks...)
	return err
}

// DOT draws the graph; after Plan, it marks what is stale.
func (a *Assets) DOT() string { return a.graph.DOT() }

// ImageList returns the selected pools' images, with no network and no secrets.
func (a *Assets) ImageList(ctx context.Context) ([]imageref.Ref, error) {
	var lists []graph.Asset
	for _, pool := range a.pools {
		lists = append(lists, pool.wants)
	}
	if _, err := a.graph.Plan(ctx, lists...); err != nil {
		return nil, err
	}
	var images []imageref.Ref
	for _, pool := range a.pools {
		images = append(images, pool.wants.Get().Images...)
	}
	slices.Sort(images)
	return slices.Compact(images), nil
}

// Build brings a target up to date, and tells what it did.
func (a *Assets) Build(ctx context.Context, target string) ([]graph.Step, error) {
	unlock, err := durable.Lock(ctx, a.Dir.Path(assetdir.BuildMutex), func() {
		a.Display.Printf("waiting for another builder in %s", a.Dir)
	})
	if err != nil {
		return nil, err
	}
	defer unlock()
	steps, err := a.graph.Build(ctx, a.Force, a.targets[target])
	switch {
	case a.lock == nil, err != nil && a.Update:
		// A failed update must not swap pins that are cached for ones that are not.
		return nil, err
	case err != nil, target == Manifests:
		// Neither a failure nor a look at the documents takes back a pin.
		a.lock.RestoreRelease()
	case a.Pool == "":
		var wanted []lockfile.Wants
		for _, pool := range a.pools {
			wanted = append(wanted, pool.wants.Get())
		}
		a.lock.KeepOnly(wanted)
	}
	return steps, errors.Join(err, a.lock.Save())
}
