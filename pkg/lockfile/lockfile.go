// Package lockfile keeps builder.lock.json: what every name resolved to.
package lockfile

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/builder/builder/pkg/assetdir"
	"github.com/builder/builder/pkg/durable"
	"github.com/builder/builder/pkg/imageref"
	"github.com/builder/builder/pkg/release"
)

const formatVersion = 1

// Wants is what a pool must carry.
type Wants struct {
	Architecture string
	Images       []imageref.Ref
	Downloads    []release.Download
}

// Names lists the images, then the downloads' URLs.
func (w Wants) Names() (names []string) {
	for _, ref := range w.Images {
		names = append(names, string(ref))
	}
	for _, download := range w.Downloads {
		names = append(names, download.URL)
	}
	return names
}

// Pins holds the digest of each image, and of each download by its URL.
type Pins struct {
	Images map[imageref.Ref]v1.Hash `json:"images"`
	Files  map[string]v1.Hash       `json:"files"`
}

// NewPins returns pins to fill.
func NewPins() Pins { return Pins{map[imageref.Ref]v1.Hash{}, map[string]v1.Hash{}} }

// Add copies other's pins over these.
func (p Pins) Add(other Pins) {
	maps.Copy(p.Images, other.Images)
	maps.Copy(p.Files, other.Files)
}

// Covers tells whether adding other would change nothing.
func (p Pins) Covers(other Pins) bool {
	merged := Pins{maps.Clone(p.Images), maps.Clone(p.Files)}
	merged.Add(other)
	return maps.Equal(merged.Images, p.Images) && maps.Equal(merged.Files, p.Files)
}

type contents struct {
	Version       int             `json:"version"`
	CAFingerprint string          `json:"caFingerprint,omitempty"`
	Release       release.Release `json:"release"`
	Pins
}

// Lock is the lock file in memory. It is safe for concurrent use.
type Lock struct {
	path string
	// stored is the release that the file had.
	stored release.Release
	mu     sync.Mutex
	contents
}

// Load reads the directory's lock; without one, it returns an empty lock.
func Load(dir assetdir.Dir) (*Lock, error) {
	lock := &Lock{path: dir.Path(assetdir.Lock)}
	if err := durable.ReadJSON(lock.path, formatVersion, &lock.contents); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	pins := NewPins()
	pins.Add(lock.Pins)
	lock.Version, lock.Pins, lock.stored = formatVersion, pins, lock.Release
	return lock, nil
}

// Save writes the lock if it has changed.
func (l *Lock) Save() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return durable.WriteJSON(l.path, l.contents, 0o644)
}

// PinRelease returns the locked release, unless the config asks for another
// Kubernetes version. So a newer builder's defaults do not change a cluster.
func (l *Lock) PinRelease(kubernetes string) release.Release {
	l.mu.Lock()
	defer l.mu.Unlock()
	table := release.For(cmp.Or(kubernetes, l.Release.Kubernetes, release.Default()))
	if table.Kubernetes != l.Release.Kubernetes {
		l.Release = table
	}
	// What the lock does not pin yet comes from the table.
	l.Release.KubeVIP, l.Release.VSphere = cmp.Or(l.Release.KubeVIP, table.KubeVIP), cmp.Or(l.Release.VSphere, table.VSphere)
	return l.Release
}

// RestoreRelease undoes PinRelease, if the file had a release.
func (l *Lock) RestoreRelease() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.Release = cmp.Or(l.stored, l.Release)
}

// PinCA records the cluster's CA, or fails if the lock has another. An empty
// fingerprint says that there are no secrets.
func (l *Lock) PinCA(fingerprint string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.CAFingerprint == "" || l.CAFingerprint == fingerprint {
		l.CAFingerprint = fingerprint
		return nil
	}
	found := "holds another cluster's"
	if fingerprint == "" {
		found = "is missing"
	}
	return fmt.Errorf("%s belongs to a cluster with the CA %s, but %s %s; restore it from that cluster's backup, or remove caFingerprint from the lock to start another cluster",
		l.path, l.CAFingerprint, assetdir.Secrets, found)
}

// LookUp splits wants into those that are pinned and those that are not.
func (l *Lock) LookUp(wants Wants) (found Pins, missing Wants) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.Pins.LookUp(wants)
}

// LookUp splits wants into those that are pinned and those that are not.
func (p Pins) LookUp(wants Wants) (found Pins, missing Wants) {
	found, missing.Architecture = NewPins(), wants.Architecture
	for _, ref := range wants.Images {
		if digest, pinned := p.Images[ref]; pinned {
			found.Images[ref] = digest
		} else {
			missing.Images = append(missing.Images, ref)
		}
	}
	for _, download := range wants.Downloads {
		if digest, pinned := p.Files[download.URL]; pinned {
			found.Files[download.URL] = digest
		} else {
			missing.Downloads = append(missing.Downloads, download)
		}
	}
	return found, missing
}

// Pin records pins, and tells of each older one that they replace.
func (l *Lock) Pin(pins Pins, moved func(name string, from, to v1.Hash)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	reportMoves(l.Images, pins.Images, moved)
	reportMoves(l.Files, pins.Files, moved)
	l.Add(pins)
}

func reportMoves[Name ~string](before, after map[Name]v1.Hash, moved func(string, v1.Hash, v1.Hash)) {
	for name, digest := range after {
		if old, pinned := before[name]; pinned && old != digest {
			moved(string(name), old, digest)
		}
	}
}

// KeepOnly drops the pins that no pool wants.
func (l *Lock) KeepOnly(pools []Wants) {
	l.mu.Lock()
	defer l.mu.Unlock()
	kept := NewPins()
	for _, wants := range pools {
		found, _ := l.Pins.LookUp(wants)
		kept.Add(found)
	}
	l.Pins = kept
}
