// Package mirror is a registry and a file server on loopback, for the demo, the
// tests and the lab.
package mirror

import (
	"crypto/sha256"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/builder/builder/pkg/imageref"
)

// Interceptor may answer a request in the mirror's place, or pass it to next.
type Interceptor func(w http.ResponseWriter, r *http.Request, next http.Handler)

// Mirror holds each upstream host's content under that host's name.
type Mirror struct {
	// Address is 127.0.0.1 and a port.
	Address  string
	registry http.Handler
	server   *http.Server

	mu        sync.Mutex
	files     map[string][]byte
	requests  []string
	intercept Interceptor
}

// Start returns an empty mirror that is listening.
func Start() (*Mirror, error) {
	m := &Mirror{Address: "127.0.0.1:0", files: map[string][]byte{}, registry: registry.New(registry.Logger(log.New(io.Discard, "", 0)))}
	return m, m.Resume()
}

// Stop closes the port, and keeps the content.
func (m *Mirror) Stop() { _ = m.server.Close() }

// Resume listens on the same port again.
func (m *Mirror) Resume() error {
	listener, err := net.Listen("tcp", m.Address)
	if err != nil {
		return err
	}
	server := &http.Server{Handler: m, ReadHeaderTimeout: time.Minute}
	m.Address, m.server = listener.Addr().String(), server
	go func() { _ = server.Serve(listener) }()
	return nil
}

// Config is the `mirrors` of an install config that leaves loopback for nothing.
func (m *Mirror) Config() string {
	text := "mirrors:\n"
	for _, host := range []string{"registry.k8s.io", "ghcr.io", "docker.io", "registry.example"} {
		text += fmt.Sprintf("  - {source: %s, mirror: \"%s/%[1]s\"}\n", host, m.Address)
	}
	for _, host := range []string{"dl.k8s.io", "github.com"} {
		text += fmt.Sprintf("  - {source: \"https://%s\", mirror: \"http://%s/files/%[1]s\"}\n", host, m.Address)
	}
	return text
}

// Push publishes an image or an index under its upstream name.
func (m *Mirror) Push(ref imageref.Ref, content remote.Taggable) error {
	target, err := name.ParseReference(m.Address + "/" + string(ref))
	if err != nil {
		return err
	}
	return remote.Push(target, content)
}

// AddFile publishes content and its checksum under an upstream URL.
func (m *Mirror) AddFile(url string, content []byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	path := "/files/" + strings.TrimPrefix(url, "https://")
	m.files[path], m.files[path+".sha256"] = content, fmt.Appendf(nil, "%x  file\n", sha256.Sum256(content))
}

// Intercept sets what sees each request first; nil removes it.
func (m *Mirror) Intercept(intercept Interceptor) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.intercept = intercept
}

// TakeRequests returns "METHOD PATH" for each request since it was last called.
func (m *Mirror) TakeRequests() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	requests := slices.Clone(m.requests)
	m.requests = nil
	return requests
}

func (m *Mirror) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.mu.Lock()
	m.requests = append(m.requests, r.Method+" "+r.URL.Path)
	content, isFile := m.files[r.URL.Path]
	intercept := m.intercept
	m.mu.Unlock()
	next := m.registry
	if isFile {
		next = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", fmt.Sprint(len(content)))
			_, _ = w.Write(content)
		})
	}
	if intercept == nil {
		next.ServeHTTP(w, r)
	} else {
		intercept(w, r, next)
	}
}
