package fetch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"sync/atomic"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sync/errgroup"

	"github.com/builder/builder/pkg/imageref"
	"github.com/builder/builder/pkg/oci"
	"github.com/builder/builder/pkg/progress"
)

// largestConfig bounds the one blob that is read into memory.
const largestConfig = 16 << 20

func (f *Fetcher) resolveTag(ctx context.Context, ref imageref.Ref) (v1.Hash, error) {
	from, err := f.mirrors.repository(ref)
	if err != nil {
		return v1.Hash{}, err
	}
	var digest v1.Hash
	var manifest []byte
	err = f.attempt(ctx, origin{string(ref), from.RegistryStr()}, func() error {
		found, err := f.puller.Get(ctx, from.Tag(ref.Tag()))
		if err == nil {
			digest, manifest = found.Digest, found.Manifest
		}
		return err
	})
	if err != nil {
		return digest, err
	}
	return digest, f.cache.Ensure(ctx, digest, func(out io.Writer) error {
		_, err := out.Write(manifest)
		return err
	})
}

func (f *Fetcher) pullImage(ctx context.Context, ref imageref.Ref, digest v1.Hash, architecture string) error {
	from, err := f.mirrors.repository(ref)
	if err != nil {
		return err
	}
	source := origin{string(ref), from.RegistryStr()}
	var fetched atomic.Int64
	blob := func(ctx context.Context, digest v1.Hash, size int64, out io.Writer) error {
		remote, err := f.puller.Layer(ctx, from.Digest(digest.String()))
		if err != nil {
			return err
		}
		body, err := remote.Compressed()
		if err != nil {
			return err
		}
		defer body.Close()
		copied, err := io.Copy(out, io.LimitReader(body, size+1))
		fetched.Add(copied)
		if err != nil && !errors.As(err, new(*fs.PathError)) {
			// The client checks the digest too, and its error has no type to ask for.
			return bodyError{err}
		}
		return err
	}
	image, err := oci.Read(func(digest v1.Hash, isManifest bool) ([]byte, error) {
		err := f.ensure(ctx, source, digest, func(out io.Writer) error {
			if !isManifest {
				return blob(ctx, digest, largestConfig, out)
			}
			found, err := f.puller.Get(ctx, from.Digest(digest.String()))
			if err == nil {
				_, err = out.Write(found.Manifest)
			}
			return err
		})
		if err != nil {
			return nil, err
		}
		return f.cache.ReadBlob(digest)
	}, digest, architecture)
	if _, explained := errors.AsType[*Error](err); explained || err != nil && ctx.Err() != nil {
		return err
	} else if err != nil {
		return fmt.Errorf("%s: %w", ref, err)
	}
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(parallel / 2)
	for _, layer := range image.Layers {
		group.Go(func() error {
			return f.ensure(groupCtx, source, layer.Digest, func(out io.Writer) error {
				bar := f.display.Bar(path.Base(ref.Repository())+" "+layer.Digest.Hex[:8], layer.Size)
				defer bar.Close()
				return blob(groupCtx, layer.Digest, layer.Size, io.MultiWriter(out, bar))
			})
		})
	}
	if err = group.Wait(); err == nil && fetched.Load() > 0 {
		f.display.Printf("fetched %s (%s)", ref, progress.Size(fetched.Load()))
	}
	return err
}
