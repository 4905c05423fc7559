package server

import (
	"strings"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/builder/builder/pkg/cache"
	"github.com/builder/builder/pkg/config"
	"github.com/builder/builder/pkg/lockfile"
	"github.com/builder/builder/pkg/oci"
)

// catalog is the images in this cluster's lock. The cache may hold other
// clusters' too, and those must stay out of reach.
type catalog struct {
	byName map[string]*repository
	// byPath has no registry in its keys, and nil where that is ambiguous.
	byPath map[string]*repository
}

type repository struct {
	cache   *cache.Cache
	tags    map[string]v1.Hash
	digests []v1.Hash
	// known holds a part by digest.
	known sync.Map
}

// part is a manifest, an index or a blob.
type part struct {
	oci.Document
	isManifest bool
}

func (s *Server) loadCatalog() (*catalog, error) {
	lock, err := lockfile.Load(s.dir)
	if err != nil {
		return nil, err
	}
	c := &catalog{map[string]*repository{}, map[string]*repository{}}
	for ref, digest := range lock.Images {
		name := ref.Repository()
		repo := c.byName[name]
		if repo == nil {
			repo = &repository{cache: s.cache, tags: map[string]v1.Hash{}}
			c.byName[name] = repo
			_, path, _ := strings.Cut(name, "/")
			if _, taken := c.byPath[path]; taken {
				c.byPath[path] = nil
			} else {
				c.byPath[path] = repo
			}
		}
		repo.digests = append(repo.digests, digest)
		if tag := ref.Tag(); tag != "" {
			repo.tags[tag] = digest
		}
	}
	return c, nil
}

// repository takes containerd's ?ns=REGISTRY, a name that starts with its
// registry, or a path that only one registry has.
func (c *catalog) repository(namespace, name string) *repository {
	if namespace != "" {
		return c.byName[config.NormalPrefix(namespace)+"/"+name]
	}
	if repo := c.byName[name]; repo != nil {
		return repo
	}
	return c.byPath[name]
}

// find reads the cache again on a miss, as a pull may have filled it since.
func (r *repository) find(digest v1.Hash, pools []config.Pool) (part, bool) {
	found, known := r.known.Load(digest)
	if !known {
		r.readImages(pools)
		found, known = r.known.Load(digest)
	}
	result, _ := found.(part)
	return result, known
}

func (r *repository) readImages(pools []config.Pool) {
	architectures := map[string]bool{}
	for _, pool := range pools {
		architectures[pool.Architecture] = true
	}
	for architecture := range architectures {
		for _, digest := range r.digests {
			// What is not cached for an architecture yields nothing.
			image, _ := r.cache.Image(digest, architecture)
			for _, document := range image.Documents {
				r.known.Store(document.Digest, part{document, document.MediaType.IsIndex() || document.MediaType.IsImage()})
			}
			for _, layer := range image.Layers {
				r.known.Store(layer.Digest, part{Document: oci.Document{Descriptor: layer.Descriptor}})
			}
		}
	}
}
