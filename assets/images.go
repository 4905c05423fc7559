package assets

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/builder/builder/graph"
	"github.com/builder/builder/pkg/assetdir"
	"github.com/builder/builder/pkg/cache"
	"github.com/builder/builder/pkg/config"
	"github.com/builder/builder/pkg/fetch"
	"github.com/builder/builder/pkg/lockfile"
	"github.com/builder/builder/pkg/nodeimage"
)

func (a *Assets) wirePins(pool config.Pool, wants graph.Handle[lockfile.Wants]) graph.Handle[lockfile.Pins] {
	lock := a.cluster.lock
	var pins lockfile.Pins
	var unresolved lockfile.Wants
	return graph.Stored(a.graph, pool.Name+" digests", graph.Store[lockfile.Pins]{
		Load: func(context.Context) (lockfile.Pins, error) {
			if pins, unresolved = lock.Get().LookUp(wants.Get()); a.Update {
				unresolved = wants.Get()
			}
			if count := len(unresolved.Names()); count > 0 {
				return pins, graph.Stale(fmt.Sprintf("%d of %d names to resolve", count, len(wants.Get().Names())))
			}
			return pins, nil
		},
		Make: func(ctx context.Context) (lockfile.Pins, error) {
			resolved, err := a.fetcher.Resolve(ctx, unresolved)
			lock.Get().Pin(resolved, func(name string, from, to v1.Hash) {
				a.Display.Printf("%s moved from %s to %s", name, from, to)
			})
			pins.Add(resolved)
			return pins, a.nameManifests(err)
		},
	}, wants, lock)
}

func (a *Assets) wireCached(pool config.Pool, pins graph.Handle[lockfile.Pins]) graph.Asset {
	return graph.Stored(a.graph, pool.Name+" cache", graph.Store[struct{}]{
		Load: func(ctx context.Context) (struct{}, error) {
			err := fetch.Offline(a.Cache).Pull(ctx, pool.Architecture, pins.Get())
			if errors.Is(err, cache.ErrMissing) {
				err = graph.Stale("some content is not in the cache")
			} else if err == nil && !a.Offline {
				err = a.checkRecorded(pins.Get())
			}
			return struct{}{}, err
		},
		Make: func(ctx context.Context) (struct{}, error) {
			return struct{}{}, a.nameManifests(a.fetcher.Pull(ctx, pool.Architecture, pins.Get()))
		},
	}, pins)
}

// nameManifests adds to a failed fetch where the user's manifests ask for its images.
func (a *Assets) nameManifests(err error) error {
	if err == nil {
		return nil
	}
	words := strings.Fields(strings.ReplaceAll(err.Error(), ": ", " "))
	for _, use := range a.cluster.manifests.Get().Uses {
		if slices.Contains(words, string(use.Image)) {
			err = fmt.Errorf("%w\n%s needs %s.", err, use.Where, use.Image) //nolint:staticcheck // It is a sentence of the advice.
		}
	}
	return err
}

// checkRecorded catches a new name for content that was cached under another.
func (a *Assets) checkRecorded(pins lockfile.Pins) error {
	known, err := a.Cache.Names()
	if err == nil && !known.Covers(pins) {
		return graph.Stale("some names are not recorded in the cache")
	}
	return err
}

// wireNodeImage needs the cache only to build, so a directory that has its
// node images works without one.
func (a *Assets) wireNodeImage(pool config.Pool, wants graph.Handle[lockfile.Wants], pins graph.Handle[lockfile.Pins], cached graph.Asset) graph.Handle[nodeimage.Image] {
	spec := func() nodeimage.Spec { return nodeimage.Spec{Wants: wants.Get(), Pins: pins.Get()} }
	return graph.Artifact(a.graph, pool.Name+" node image", graph.Recipe[nodeimage.Image]{
		Inputs: func() map[string]string { return spec().Inputs() },
		Needs:  []graph.Asset{cached},
		Build: func(ctx context.Context) (nodeimage.Image, []graph.Output, error) {
			image, err := a.nodeImages.Build(ctx, pool.Name, spec())
			return image, []graph.Output{
				{Path: assetdir.NodeImage(image.SHA256), SHA256: image.SHA256},
				{Path: assetdir.NodeImageDownload(image.SHA256), SHA256: image.DownloadSHA256},
			}, err
		},
	}, wants, pins)
}
