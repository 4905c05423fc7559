// Package fetch fills the cache from registries, web servers and their mirrors.
package fetch

import (
	"context"
	"errors"
	"fmt"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/builder/builder/pkg/cache"
	"github.com/builder/builder/pkg/config"
	"github.com/builder/builder/pkg/lockfile"
	"github.com/builder/builder/pkg/memo"
	"github.com/builder/builder/pkg/progress"
)

// parallel is how many blobs are under way at once.
const parallel = 16

// Fetcher is safe for concurrent use.
type Fetcher struct {
	cache   *cache.Cache
	display *progress.Display
	offline bool

	mirrors   mirrors
	transport *patientTransport
	puller    *remote.Puller
	slots     *semaphore.Weighted
	// resolved makes pools agree on a tag, and ask for it once.
	resolved memo.Map[v1.Hash]
	// pulled lets pools share the pull of an image.
	pulled memo.Map[struct{}]
}

// New returns a fetcher that uses the config's mirrors and credentials.
func New(c *config.Config, store *cache.Cache, display *progress.Display) (*Fetcher, error) {
	transport := newTransport(c.Mirrors, display, c.TrustedCAs...)
	puller, err := remote.NewPuller(
		remote.WithTransport(transport),
		remote.WithAuthFromKeychain(keychain(c.Credentials)),
		remote.WithJobs(parallel),
		remote.WithUserAgent("builder"),
		// Retrying is ours: the library's does not read Retry-After.
		remote.WithRetryBackoff(remote.Backoff{Steps: 1}),
	)
	return &Fetcher{
		cache: store, display: display, mirrors: c.Mirrors,
		transport: transport, puller: puller, slots: semaphore.NewWeighted(parallel),
	}, err
}

// Offline returns a fetcher that has the cache alone. What is not there fails
// with cache.ErrMissing.
func Offline(store *cache.Cache) *Fetcher { return &Fetcher{cache: store, offline: true} }

// Resolve finds what each name stands for now.
func (f *Fetcher) Resolve(ctx context.Context, wants lockfile.Wants) (lockfile.Pins, error) {
	pins := lockfile.NewPins()
	var tagged lockfile.Wants
	for _, ref := range wants.Images {
		if digest, err := v1.NewHash(ref.Digest()); err == nil {
			pins.Images[ref] = digest
		} else {
			tagged.Images = append(tagged.Images, ref)
		}
	}
	tagged.Downloads = wants.Downloads
	resolve := f.resolveOnline
	if f.offline {
		resolve = f.resolveOffline
	}
	found, err := resolve(ctx, tagged)
	pins.Add(found)
	return pins, err
}

func (f *Fetcher) resolveOffline(_ context.Context, wants lockfile.Wants) (lockfile.Pins, error) {
	known, err := f.cache.Names()
	if err != nil {
		return lockfile.Pins{}, err
	}
	found, missing := known.LookUp(wants)
	if names := missing.Names(); len(names) > 0 {
		return found, notCached(names)
	}
	return found, nil
}

func (f *Fetcher) resolveOnline(ctx context.Context, wants lockfile.Wants) (lockfile.Pins, error) {
	pins := lockfile.NewPins()
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(2 * parallel)
	resolve := func(name string, ask func() (v1.Hash, error), keep func(v1.Hash)) {
		group.Go(func() error {
			digest, err := f.resolved.Do(name, ask)
			if err == nil {
				mu.Lock()
				defer mu.Unlock()
				keep(digest)
			}
			return err
		})
	}
	for _, ref := range wants.Images {
		resolve(string(ref), func() (v1.Hash, error) { return f.resolveTag(ctx, ref) }, func(digest v1.Hash) { pins.Images[ref] = digest })
	}
	for _, download := range wants.Downloads {
		url := download.URL
		resolve(url, func() (v1.Hash, error) { return f.publishedChecksum(ctx, url) }, func(digest v1.Hash) { pins.Files[url] = digest })
	}
	return pins, group.Wait()
}

// Pull makes sure that the cache holds the pinned content, intact.
func (f *Fetcher) Pull(ctx context.Context, architecture string, pins lockfile.Pins) error {
	var mu sync.Mutex
	var missing notCached
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(2 * parallel)
	pull := func(name string, work func() error) {
		group.Go(func() error {
			err := work()
			if !errors.Is(err, cache.ErrMissing) {
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			missing = append(missing, name)
			return nil
		})
	}
	for url, digest := range pins.Files {
		pull(url, func() error { return f.pullFile(groupCtx, url, digest) })
	}
	for ref, digest := range pins.Images {
		pull(string(ref), func() error {
			_, err := f.pulled.Do(string(ref.At(digest.String()))+" "+architecture, func() (struct{}, error) {
				return struct{}{}, f.pullImage(groupCtx, ref, digest, architecture)
			})
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if missing != nil {
		return missing
	}
	if f.offline {
		return nil
	}
	if err := f.cache.Record(ctx, pins); err != nil {
		return fmt.Errorf("record the pull: %w", err)
	}
	return nil
}
