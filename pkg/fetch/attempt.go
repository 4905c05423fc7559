package fetch

import (
	"context"
	"errors"
	"io"
	"net"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/builder/builder/pkg/cache"
)

const attempts = 3

// origin is what is being fetched, by its upstream name, and from which host.
type origin struct{ name, host string }

// ensure puts a blob in the cache unless it is there.
func (f *Fetcher) ensure(ctx context.Context, from origin, digest v1.Hash, download func(io.Writer) error) error {
	if f.offline {
		return f.cache.Verify(digest)
	}
	return f.attempt(ctx, from, func() error {
		return f.cache.Ensure(ctx, digest, func(out io.Writer) error {
			// Only now: waiting for a shared layer must not hold a slot.
			if err := f.slots.Acquire(ctx, 1); err != nil {
				return err
			}
			defer f.slots.Release(1)
			return download(out)
		})
	})
}

// attempt runs a transfer again if it broke off or brought the wrong bytes.
func (f *Fetcher) attempt(ctx context.Context, from origin, transfer func() error) error {
	for attempt := 1; ; attempt++ {
		err := transfer()
		if err == nil {
			return nil
		}
		// Transfers share connections and pulls, so one that was called off
		// carries the failure that ended it.
		if earlier, ok := errors.AsType[*Error](err); ok {
			return earlier
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if attempt == attempts || !brokeOff(err) {
			return &Error{from, err}
		}
		f.display.Printf("fetching %s broke off; trying again", from.name)
		if err := sleep(ctx, time.Duration(attempt)*100*time.Millisecond); err != nil {
			return err
		}
	}
}

func brokeOff(err error) bool {
	if _, never := errors.AsType[unreachable](err); never {
		return false
	}
	_, onTheWire := errors.AsType[*net.OpError](err)
	_, midBody := errors.AsType[bodyError](err)
	return onTheWire || midBody || errors.Is(err, io.EOF) || errors.Is(err, cache.ErrMismatch)
}

func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(duration):
		return nil
	}
}
