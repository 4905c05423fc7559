// Package kubeapi makes a few requests to the cluster's API as its admin;
// client-go would triple the binary for them.
package kubeapi

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/builder/builder/pkg/secrets"
)

// Client is safe for concurrent use.
type Client struct {
	URL       string
	transport *http.Transport
}

// patience is how long a request may take.
const patience = 5 * time.Second

// New signs a certificate of its own, so it works after auth/kubeconfig has expired.
func New(url string, s *secrets.Secrets, now time.Time) (*Client, error) {
	trust, err := s.ClusterCA.ClientTLS(secrets.AdminUser, secrets.AdminGroup, now)
	return &Client{url, &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: trust}}, err
}

// ErrNotFound is the API's 404.
var ErrNotFound = errors.New("not found")

// Get reads an object or a list.
func Get[T any](ctx context.Context, from *Client, path string) (object T, err error) {
	err = from.do(ctx, http.MethodGet, path, func(body io.Reader) error { return json.NewDecoder(body).Decode(&object) })
	return object, err
}

// Do makes a request whose answer is only its status.
func (c *Client) Do(ctx context.Context, method, path string) error {
	return c.do(ctx, method, path, func(io.Reader) error { return nil })
}

func (c *Client) do(ctx context.Context, method, path string, read func(io.Reader) error) error {
	request, err := http.NewRequestWithContext(ctx, method, c.URL+path, nil)
	if err != nil {
		return err
	}
	response, err := (&http.Client{Transport: c.transport, Timeout: patience}).Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	} else if err != nil {
		return err
	}
	defer response.Body.Close()
	switch {
	case response.StatusCode/100 == 2:
		return read(response.Body)
	case response.StatusCode == http.StatusNotFound:
		return ErrNotFound
	}
	return fmt.Errorf("it answers %s", response.Status)
}

// Metadata is what builder reads of any object's.
type Metadata struct {
	Name   string
	Labels map[string]string
}

// Node is what builder reads of one.
type Node struct {
	Metadata Metadata
	Spec     struct{ Taints []struct{ Key string } }
	Status   struct {
		Addresses  []struct{ Address string }
		Conditions []struct{ Type, Status, Message string }
	}
}

// Nodes lists the cluster's.
func (c *Client) Nodes(ctx context.Context) ([]Node, error) {
	list, err := Get[struct{ Items []Node }](ctx, c, "/api/v1/nodes")
	return list.Items, err
}

// Ready returns the condition's status, and why it is not True. It is Unknown
// once the kubelet has been silent for about a minute.
func (n Node) Ready() (status, reason string) {
	for _, condition := range n.Status.Conditions {
		if condition.Type == "Ready" {
			return condition.Status, condition.Message
		}
	}
	return "Unknown", "its kubelet has not reported"
}
