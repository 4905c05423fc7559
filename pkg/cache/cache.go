// Package cache stores downloads by their digest. Several builders may share
// one cache, and any of them may be killed.
package cache

import (
	"bufio"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/builder/builder/pkg/durable"
	"github.com/builder/builder/pkg/memo"
	"github.com/builder/builder/pkg/oci"
)

// The cache's folders.
const (
	blobs   = "blobs"
	layers  = "layers"
	staging = "staging"
)

// Cache is a folder of files that are named by their SHA-256.
type Cache struct {
	dir string
	// checks is by path, so each file is hashed once a run.
	checks memo.Map[struct{}]
}

// New returns the cache at dir, else at BUILDER_CACHE_DIR, else in the user's
// cache folder. It touches nothing yet.
func New(dir string) (*Cache, error) {
	if dir = cmp.Or(dir, os.Getenv("BUILDER_CACHE_DIR")); dir != "" {
		return &Cache{dir: dir}, nil
	}
	base, err := os.UserCacheDir()
	if err != nil {
		return nil, fmt.Errorf("find the cache: %w; name a folder with --cache-dir", err)
	}
	return &Cache{dir: filepath.Join(base, "builder")}, nil
}

// ErrMissing says that a file is absent or damaged.
var ErrMissing = errors.New("not in the cache")

// ErrMismatch says that bytes are not those that their digest names.
var ErrMismatch = errors.New("wrong content")

// BlobPath is where a blob is, if the cache has it.
func (c *Cache) BlobPath(digest v1.Hash) string { return c.path(blobs, digest) }

func (c *Cache) path(folder string, digest v1.Hash) string {
	return filepath.Join(c.dir, folder, digest.Algorithm, digest.Hex)
}

// Verify returns nil if the blob is there and intact.
func (c *Cache) Verify(digest v1.Hash) error { return c.verifyOnce(c.BlobPath(digest), digest) }

// ReadBlob returns a small blob, verified.
func (c *Cache) ReadBlob(digest v1.Hash) ([]byte, error) {
	if err := c.Verify(digest); err != nil {
		return nil, err
	}
	return os.ReadFile(c.BlobPath(digest))
}

// Image reads an image's documents. It does not look for the layers.
func (c *Cache) Image(digest v1.Hash, architecture string) (oci.Image, error) {
	return oci.Read(func(digest v1.Hash, _ bool) ([]byte, error) { return c.ReadBlob(digest) }, digest, architecture)
}

// Ensure calls fill unless the blob is there and intact, or someone else is
// fetching it. Only the right bytes ever get the blob's name.
func (c *Cache) Ensure(ctx context.Context, digest v1.Hash, fill func(io.Writer) error) error {
	return c.ensure(ctx, blobs, digest, fill, durable.Commit)
}

func (c *Cache) verifyOnce(path string, digest v1.Hash) error {
	_, err := c.checks.Do(path, func() (struct{}, error) { return struct{}{}, verify(path, digest) })
	if err != nil {
		c.checks.Forget(path)
	}
	return err
}

func verify(path string, digest v1.Hash) error {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s is %w", digest, ErrMissing)
	} else if err != nil {
		return err
	}
	defer file.Close()
	sum := sha256.New()
	if _, err := io.Copy(sum, file); err != nil {
		return err
	}
	if hashOf(sum) != digest {
		return fmt.Errorf("%s is damaged, and so %w", digest, ErrMissing)
	}
	return nil
}

func hashOf(sum hash.Hash) v1.Hash {
	return v1.Hash{Algorithm: "sha256", Hex: hex.EncodeToString(sum.Sum(nil))}
}

func (c *Cache) ensure(ctx context.Context, folder string, digest v1.Hash, fill func(io.Writer) error, commit func(*os.File, string) error) error {
	path := c.path(folder, digest)
	if err := c.verifyOnce(path, digest); !errors.Is(err, ErrMissing) {
		return err
	}
	// One name for each file: what a kill leaves is overwritten, not piled up.
	stagedPath := filepath.Join(c.dir, staging, folder+"-"+digest.Hex)
	unlock, err := durable.Lock(ctx, stagedPath+".flock", nil)
	if err != nil {
		return err
	}
	defer unlock()
	c.checks.Forget(path)
	if err := c.verifyOnce(path, digest); !errors.Is(err, ErrMissing) {
		return err
	}
	staged, err := os.Create(stagedPath)
	if err != nil {
		return err
	}
	defer durable.Discard(staged)
	sum := sha256.New()
	buffered := bufio.NewWriterSize(io.MultiWriter(staged, sum), 256<<10)
	if err := cmp.Or(fill(buffered), buffered.Flush()); err != nil {
		return err
	}
	if got := hashOf(sum); got != digest {
		return fmt.Errorf("%w: got %s instead of %s", ErrMismatch, got, digest)
	}
	if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o755), commit(staged, path)); err != nil {
		return err
	}
	c.checks.Set(path, struct{}{})
	return nil
}
