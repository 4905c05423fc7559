package fetch

import (
	"context"
	"errors"
	"io"
	"net/http"
	"path"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/builder/builder/pkg/progress"
)

// largestFile keeps an answer without end from filling the disk.
const largestFile = 2 << 30

func (f *Fetcher) publishedChecksum(ctx context.Context, url string) (digest v1.Hash, err error) {
	url += ".sha256"
	from := f.mirrors.url(url)
	err = f.attempt(ctx, origin{url, hostOf(from)}, func() error {
		response, err := f.get(ctx, from)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		text, err := io.ReadAll(io.LimitReader(response.Body, 4096))
		if err != nil {
			return err
		}
		// A bare hash, or a hash and a file name.
		if words := strings.Fields(strings.ToLower(string(text))); len(words) > 0 {
			if digest, err = v1.NewHash("sha256:" + words[0]); err == nil {
				return nil
			}
		}
		return errors.New("the answer is not a SHA-256 checksum")
	})
	return digest, err
}

func (f *Fetcher) pullFile(ctx context.Context, url string, digest v1.Hash) error {
	from := f.mirrors.url(url)
	var size int64
	err := f.ensure(ctx, origin{url, hostOf(from)}, digest, func(out io.Writer) error {
		if err := f.reach(ctx, from); err != nil {
			return err
		}
		response, err := f.get(ctx, from)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		bar := f.display.Bar(path.Base(url), response.ContentLength)
		defer bar.Close()
		size, err = io.Copy(io.MultiWriter(out, bar), io.LimitReader(response.Body, largestFile))
		return err
	})
	if err == nil && size > 0 {
		f.display.Printf("fetched %s (%s)", url, progress.Size(size))
	}
	return err
}

// reach asks a new host for a small file first, which tells a dead host from a
// mirror that is slow to start on a large one.
func (f *Fetcher) reach(ctx context.Context, url string) error {
	if f.transport.hasAnswered(hostOf(url)) {
		return nil
	}
	probe, err := f.get(ctx, url+".sha256")
	if err == nil {
		_ = probe.Body.Close()
	} else if errors.As(err, new(unreachable)) {
		return err
	}
	return nil
}

func (f *Fetcher) get(ctx context.Context, url string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := (&http.Client{Transport: f.transport}).Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		_ = response.Body.Close()
		return nil, &transport.Error{StatusCode: response.StatusCode, Request: request}
	}
	return response, nil
}
