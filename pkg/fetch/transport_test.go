package fetch

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/builder/builder/pkg/progress"
)

// network stands in for hosts that a test may not dial.
type network func(*http.Request) (*http.Response, error)

func (n network) RoundTrip(request *http.Request) (*http.Response, error) { return n(request) }

func get(t *testing.T, url string, hosts network) error {
	t.Helper()
	transport := newTransport(mirrors{{Mirror: "http://plain.example"}, {Mirror: "https://10.0.0.1:5000"}}, progress.New(io.Discard))
	transport.inner = hosts
	response, err := (&http.Client{Transport: transport}).Get(url)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	return err
}

func TestPlainHTTPOnlyWhereAskedFor(t *testing.T) {
	for host, allowed := range map[string]bool{"plain.example:5000": true, "127.0.0.1:5000": true, "[::1]": true, "10.0.0.1:5000": false, "registry.local": false} {
		err := get(t, "http://"+host+"/v2/", func(*http.Request) (*http.Response, error) {
			return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
		})
		if (err == nil) != allowed {
			t.Errorf("%s: got %v", host, err)
		}
	}
}

type stalledBody struct{ request *http.Request }

func (b stalledBody) Read([]byte) (int, error) {
	<-b.request.Context().Done()
	return 0, b.request.Context().Err()
}

func TestSilenceEndsATransfer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		err := get(t, "https://silent.example", func(request *http.Request) (*http.Response, error) {
			_, err := stalledBody{request}.Read(nil)
			return nil, err
		})
		if brokeOff(err) || !errors.As(err, new(unreachable)) || !strings.Contains(err.Error(), "silent") {
			t.Errorf("a host that never answers gave %v", err)
		}
		err = get(t, "https://stalls.example", func(request *http.Request) (*http.Response, error) {
			return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(stalledBody{request})}, nil
		})
		if !brokeOff(err) {
			t.Errorf("a body that stalls gave %v", err)
		}
	})
}
