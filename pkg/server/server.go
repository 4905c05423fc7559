// Package server gives nodes their configs, their node images and the founding
// grant. docs/server.md is its contract.
package server

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/builder/builder/pkg/assetdir"
	"github.com/builder/builder/pkg/cache"
	"github.com/builder/builder/pkg/config"
	"github.com/builder/builder/pkg/roster"
	"github.com/builder/builder/pkg/secrets"
)

// Server follows the asset directory: a rebuild needs no restart.
type Server struct {
	dir     assetdir.Dir
	cache   *cache.Cache
	secrets *secrets.Secrets
	log     *log.Logger
	now     func() time.Time
	metrics *metrics

	site    *watched[*site]
	roster  *watched[*roster.Roster]
	catalog *watched[*catalog]
	// configs holds a *watched[builtConfig] by pool.
	configs sync.Map
}

// New reads the directory's config and secrets.
func New(dir assetdir.Dir, store *cache.Cache, logTo io.Writer, now func() time.Time) (*Server, error) {
	s := &Server{dir: dir, cache: store, log: log.New(logTo, "", log.LstdFlags), now: now, metrics: newMetrics()}
	current, err := config.Load(dir)
	if err != nil {
		return nil, err
	}
	if s.secrets, err = secrets.Load(dir); err != nil {
		return nil, err
	}
	s.site = watch(dir.Path(assetdir.InstallConfig), func() (*site, error) {
		// A config in mid-edit must not strand the machines that are booting.
		if edited, err := config.Load(dir); err != nil {
			s.log.Printf("keeping the last valid config: %v", err)
		} else {
			current = edited
		}
		return newSite(current, s.secrets), nil
	})
	s.roster = watch(dir.Path(assetdir.ClusterState), func() (*roster.Roster, error) { return roster.Load(dir) })
	s.catalog = watch(dir.Path(assetdir.Lock), s.loadCatalog)
	return s, nil
}

// Config returns the config that is being served.
func (s *Server) Config() *config.Config { return s.currentSite().Config }

func (s *Server) currentSite() *site {
	current, _ := s.site.get() // its load never fails
	return current
}

// Handler answers every route.
func (s *Server) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /config/{pool}", s.withToken(s.serveConfig))
	mux.Handle("GET /node-images/{name}", s.withToken(s.serveNodeImage))
	mux.Handle("GET /v2/{path...}", s.withToken(s.serveRegistry))
	mux.Handle("POST /founding-grant", s.withToken(s.grantFounding))
	mux.Handle("POST /progress", s.withToken(s.recordProgress))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.Handle("GET /metrics", s.metrics.handler())
	return s.metrics.count(mux)
}

// request is one whose token has been checked.
type request struct {
	*http.Request
	site *site
	// pool is the token's.
	pool config.Pool
}

// refusal is an answer that is no fault of the server's. Its text is logged, so
// it never quotes the request.
type refusal struct {
	status int
	reason string
}

func (r refusal) Error() string { return r.reason }

func refuse(status int, format string, args ...any) error {
	return refusal{status, fmt.Sprintf(format, args...)}
}

func (s *Server) withToken(handle func(http.ResponseWriter, request) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		site := s.currentSite()
		pool, err := site.authenticate(r)
		if err == nil {
			err = handle(w, request{r, site, pool})
		}
		if err == nil {
			return
		}
		// Ignition retries a 5xx, and gives up on a 4xx.
		answer, expected := errors.AsType[refusal](err)
		if !expected {
			answer = refusal{http.StatusInternalServerError, "the server failed; its log says why"}
		}
		if answer.status == http.StatusUnauthorized {
			w.Header().Set("WWW-Authenticate", `Basic realm="builder"`)
		}
		// A waiting control plane asks again and again, and reports why it waits.
		if answer.status != http.StatusConflict {
			s.log.Printf("%s: %s: %d %v", r.RemoteAddr, r.Pattern, answer.status, err)
		}
		http.Error(w, answer.reason, answer.status)
	}
}

// serveFile answers with Range support.
func serveFile(w http.ResponseWriter, r request, path, etag string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Etag", `"`+etag+`"`)
	http.ServeContent(w, r.Request, "", time.Time{}, file)
	return nil
}
