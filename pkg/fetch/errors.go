package fetch

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/builder/builder/pkg/cache"
)

// Error is a failed fetch. Its text names the host and the ways out.
type Error struct {
	from  origin
	cause error
}

func (e *Error) Unwrap() error { return e.cause }

func (e *Error) Error() string {
	cause, advice := e.explain()
	return fmt.Sprintf("fetch %s from %s: %s\n%s\nWhat was already fetched stays in the cache.", e.from.name, e.from.host, cause, advice)
}

func (e *Error) explain() (cause, advice string) {
	if _, local := errors.AsType[*fs.PathError](e.cause); local {
		return e.cause.Error(), "Make room for the cache, or put it elsewhere with --cache-dir."
	}
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](e.cause); ok {
		return untrusted.Error(), "Add the host's CA to additionalTrustBundle or this machine's trust store, or name it in SSL_CERT_FILE."
	}
	if errors.Is(e.cause, http.ErrSchemeMismatch) || errors.As(e.cause, new(tls.RecordHeaderError)) {
		if _, answered := errors.AsType[*transport.Error](e.cause); !answered {
			return "it does not speak TLS", "If you trust the network, write its entry in `mirrors` with http:// in front."
		}
	}
	if never, ok := errors.AsType[unreachable](e.cause); ok {
		return "cannot reach it: " + never.Error(),
			"Check the network and HTTPS_PROXY, name a reachable copy under `mirrors` in install-config.yaml, or use --offline if the cache holds everything."
	}
	advice = "Run the command again, or name another copy under `mirrors` in install-config.yaml."
	if strings.Contains(e.cause.Error(), "SSRF protection") {
		advice = "It points to a private address. If you trust it, list it under `mirrors` as its own mirror."
	}
	if answer, ok := errors.AsType[*transport.Error](e.cause); ok {
		switch answer.StatusCode {
		case http.StatusUnauthorized, http.StatusForbidden:
			advice = "Check the name; if it is private, run `docker login` or `podman login`, or set pullSecret."
		case http.StatusNotFound:
			advice = "Check the name and version, and that a mirror holds it. If the lock pins a digest that is gone, run `builder images update`."
		}
	}
	return e.cause.Error(), advice
}

// notCached lists what an offline build lacks.
type notCached []string

func (notCached) Unwrap() error { return cache.ErrMissing }

func (n notCached) Error() string {
	return "not in the cache, or damaged there:\n  " + strings.Join(slices.Sorted(slices.Values(n)), "\n  ") +
		"\nRun `builder images pull` where there is a network, or name the filled cache with --cache-dir."
}
