package readiness

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/builder/builder/pkg/secrets"
)

// api reads a few objects as the admin; client-go would triple the binary for it.
type api struct {
	url    string
	client *http.Client
}

func newAPI(url string, s *secrets.Secrets) (api, error) {
	admin, err := s.Admin.TLS()
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(s.ClusterCA.Public))
	return api{url, &http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{
		Proxy:           http.ProxyFromEnvironment,
		TLSClientConfig: &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{admin}},
	}}}, err
}

type metadata struct {
	Name   string
	Labels map[string]string
}

type node struct {
	Metadata metadata
	Status   struct {
		Conditions []struct{ Type, Status, Message string }
	}
}

// workload is a Deployment or a DaemonSet; each leaves the other's fields zero.
type workload struct {
	Spec   struct{ Replicas int }
	Status struct{ ReadyReplicas, DesiredNumberScheduled, NumberReady int }
}

var errNotFound = errors.New("not found")

func get[T any](ctx context.Context, from api, path string) (object T, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, from.url+path, nil)
	if err != nil {
		return object, err
	}
	response, err := from.client.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return object, failed.Err
	} else if err != nil {
		return object, err
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
		err = json.NewDecoder(response.Body).Decode(&object)
	case http.StatusNotFound:
		err = errNotFound
	default:
		err = fmt.Errorf("it answers %s", response.Status)
	}
	return object, err
}
