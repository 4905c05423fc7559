package server

import (
	"encoding/json"
	"errors"
	"io/fs"
	"mime"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/mod/semver"

	"github.com/builder/builder/pkg/assetdir"
	"github.com/builder/builder/pkg/config"
)

const ignitionMediaType = "application/vnd.coreos.ignition+json"

// builtConfig is a pool's full config.
type builtConfig struct {
	content []byte
	spec    string
}

func (s *Server) serveConfig(w http.ResponseWriter, r request) error {
	pool, err := r.site.Pool(r.PathValue("pool"))
	switch {
	case err != nil:
		return refuse(http.StatusNotFound, "there is no such pool")
	case pool.Name != r.pool.Name:
		return refuse(http.StatusForbidden, "this token opens the config of %s only", r.pool.Name)
	}
	if err := s.checkOpen(pool); err != nil {
		return err
	}
	built, err := s.configOf(pool.Name)
	if errors.Is(err, fs.ErrNotExist) {
		return refuse(http.StatusServiceUnavailable, "the config of %s is not built yet; run `builder create ignition-configs`", pool.Name)
	} else if err != nil {
		return err
	}
	if !readsSpec(r.Header.Values("Accept"), "v"+built.spec) {
		return refuse(http.StatusBadRequest, "this Ignition cannot read spec %s; boot a newer OS image", built.spec)
	}
	header := w.Header()
	header.Set("Content-Type", "application/json")
	header.Set("Content-Length", strconv.Itoa(len(built.content)))
	header.Set("Cache-Control", "no-store")
	if r.Method == http.MethodGet {
		s.log.Printf("%s: gave the config of %s", r.RemoteAddr, pool.Name)
		_, _ = w.Write(built.content)
	}
	return nil
}

// checkOpen closes the config that holds the CA keys once nobody needs it: its
// token lives on in user-data, which pods can often read.
func (s *Server) checkOpen(pool config.Pool) error {
	if !pool.IsControlPlane() {
		return nil
	}
	nodes, err := s.roster.get()
	if err == nil && nodes.JoinedIn(pool.Name) >= pool.Replicas {
		return refuse(http.StatusForbidden, "the control-plane config is closed, as all %d of its replicas have joined; make room with `builder hosts reset NAME`, `builder hosts remove NAME` or more controlPlane.replicas",
			pool.Replicas)
	}
	return err
}

func (s *Server) configOf(pool string) (builtConfig, error) {
	file, known := s.configs.Load(pool)
	if !known {
		path := s.dir.Path(assetdir.Config(pool))
		file, _ = s.configs.LoadOrStore(pool, watch(path, func() (builtConfig, error) { return readConfig(path) }))
	}
	return file.(*watched[builtConfig]).get()
}

func readConfig(path string) (builtConfig, error) {
	var header struct{ Ignition struct{ Version string } }
	content, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(content, &header)
	}
	return builtConfig{content, header.Ignition.Version}, err
}

// readsSpec is true of any client but an Ignition that is too old, or too new.
func readsSpec(accept []string, spec string) bool {
	isIgnition := false
	for offer := range strings.SplitSeq(strings.Join(accept, ","), ",") {
		mediaType, parameters, _ := mime.ParseMediaType(offer)
		if mediaType != ignitionMediaType || parameters["version"] == "" {
			continue
		}
		isIgnition = true
		if highest := "v" + parameters["version"]; semver.Major(highest) == semver.Major(spec) && semver.Compare(highest, spec) >= 0 {
			return true
		}
	}
	return !isIgnition
}

var nodeImageName = regexp.MustCompile(`^[0-9a-f]{64}\.img(\.zst)?$`)

func (s *Server) serveNodeImage(w http.ResponseWriter, r request) error {
	name, err := r.PathValue("name"), fs.ErrNotExist
	if nodeImageName.MatchString(name) {
		err = serveFile(w, r, s.dir.Path(assetdir.NodeImages+"/"+name), name)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return refuse(http.StatusNotFound, "there is no such node image")
	}
	return err
}
