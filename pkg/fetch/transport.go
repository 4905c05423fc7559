package fetch

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/builder/builder/pkg/config"
	"github.com/builder/builder/pkg/progress"
)

const (
	// firstAnswer is how long a host that has never answered gets.
	firstAnswer = 8 * time.Second
	// stall is how long a host that has may stay silent. A pull-through mirror
	// can take this long to start on a large blob.
	stall = 90 * time.Second
	// longestWait bounds the Retry-After that is honoured.
	longestWait = time.Minute
	busyRetries = 4
)

// unreachable is the failure of a host that has never answered.
type unreachable struct{ error }

func (u unreachable) Unwrap() error { return u.error }

// bodyError is a response that broke off.
type bodyError struct{ error }

// patientTransport gives up fast on a dead host, waits for a busy one, and
// keeps to TLS unless the user said otherwise.
type patientTransport struct {
	inner    http.RoundTripper
	mirrors  mirrors
	display  *progress.Display
	answered sync.Map
}

// trusting leaves the machine's own store unread unless there is more to add to it.
func trusting(moreCAs []string) *tls.Config {
	if len(moreCAs) == 0 {
		return nil
	}
	roots, _ := x509.SystemCertPool()
	roots = cmp.Or(roots, x509.NewCertPool())
	roots.AppendCertsFromPEM([]byte(strings.Join(moreCAs, "")))
	return &tls.Config{RootCAs: roots}
}

func newTransport(m mirrors, display *progress.Display, moreCAs ...string) *patientTransport {
	return &patientTransport{mirrors: m, display: display, inner: &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: firstAnswer}).DialContext,
		TLSHandshakeTimeout: firstAnswer,
		TLSClientConfig:     trusting(moreCAs),
		// No HTTP/2: it would put all blobs in one TCP window, which a long link never fills.
		MaxIdleConnsPerHost: 2 * parallel,
		ReadBufferSize:      64 << 10,
		// A server that calls a .tgz "gzip-encoded" must not have it unpacked.
		DisableCompression: true,
	}}
}

func (t *patientTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Scheme == "http" && !t.mayBePlain(request) {
		return nil, fmt.Errorf("%s is not in `mirrors` with http://, so only TLS is used", request.URL.Host)
	}
	response, err := t.sendUntilNotBusy(request)
	if err != nil {
		return nil, err
	}
	// The registry client refuses a redirect to a private address, which is where
	// a site's mirror often keeps its blobs. The digest vouches for what comes back.
	storage, err := response.Location()
	if err != nil || response.StatusCode/100 != 3 || storage.Host == request.URL.Host ||
		!strings.Contains(request.URL.Path, "/blobs/") || !t.mirrors.hasHost(request.URL.Hostname(), "http", "https") {
		return response, nil //nolint:nilerr // It is no redirect.
	}
	_ = response.Body.Close()
	anonymous := &http.Request{Method: request.Method, URL: storage, Header: http.Header{}, Response: response}
	return t.sendUntilNotBusy(anonymous.WithContext(request.Context()))
}

func (t *patientTransport) sendUntilNotBusy(request *http.Request) (*http.Response, error) {
	for retry := 0; ; retry++ {
		response, err := t.send(request)
		if err != nil {
			return nil, err
		}
		wait, busy := retryAfter(response, retry)
		if !busy || retry == busyRetries || wait > longestWait || request.Body != nil {
			return response, nil
		}
		_ = response.Body.Close()
		t.display.Printf("%s answered %s; trying again in %s", request.URL.Host, response.Status, wait)
		if err := sleep(request.Context(), wait); err != nil {
			return nil, err
		}
	}
}

// mayBePlain is stricter than the registry client, which would fall back to
// HTTP, password and all, for any private address.
func (t *patientTransport) mayBePlain(request *http.Request) bool {
	host := request.URL.Hostname()
	redirectedFromPlain := request.Response != nil && request.Response.Request.URL.Scheme == "http"
	return config.IsLoopback(host) || t.mirrors.hasHost(host, "http") || redirectedFromPlain
}

func (t *patientTransport) hasAnswered(host string) bool {
	_, known := t.answered.Load(host)
	return known
}

func (t *patientTransport) send(request *http.Request) (*http.Response, error) {
	patience := firstAnswer
	known := t.hasAnswered(request.URL.Host)
	if known || request.Response != nil {
		patience = stall
	}
	ctx, cancel := context.WithCancelCause(request.Context())
	watchdog := time.AfterFunc(patience, func() { cancel(errors.New("it stayed silent for too long")) })
	response, err := t.inner.RoundTrip(request.WithContext(ctx))
	watchdog.Stop()
	if err != nil {
		cancel(nil)
		if !known {
			err = unreachable{err}
		}
		return nil, err
	}
	t.answered.Store(request.URL.Host, true)
	response.Body = &watchedBody{response.Body, watchdog, cancel}
	return response, nil
}

type watchedBody struct {
	io.ReadCloser
	watchdog *time.Timer
	cancel   context.CancelCauseFunc
}

func (b *watchedBody) Read(into []byte) (int, error) {
	b.watchdog.Reset(stall)
	defer b.watchdog.Stop()
	n, err := b.ReadCloser.Read(into)
	if err != nil && !errors.Is(err, io.EOF) {
		err = bodyError{err}
	}
	return n, err
}

func (b *watchedBody) Close() error {
	defer b.cancel(nil)
	return b.ReadCloser.Close()
}

func retryAfter(response *http.Response, retry int) (wait time.Duration, busy bool) {
	if response.StatusCode != http.StatusTooManyRequests && response.StatusCode < 500 {
		return 0, false
	}
	header := response.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second, true
	}
	if date, err := http.ParseTime(header); err == nil {
		return time.Until(date).Round(time.Second), true
	}
	return 250 * time.Millisecond << retry, true
}
