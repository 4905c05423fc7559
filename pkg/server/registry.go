package server

import (
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"net/http"
	"path"
	"slices"
	"strconv"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

// serveRegistry is the pull side of the OCI distribution API.
func (s *Server) serveRegistry(w http.ResponseWriter, r request) error {
	w.Header().Set("Docker-Distribution-Api-Version", "registry/2.0")
	route := r.PathValue("path")
	if route == "" {
		return writeJSON(w, http.StatusOK, struct{}{})
	}
	images, err := s.catalog.get()
	if err != nil {
		return err
	}
	name, kind, reference := path.Dir(path.Dir(route)), path.Base(path.Dir(route)), path.Base(route)
	repo := images.repository(r.URL.Query().Get("ns"), name)
	if repo == nil {
		return notInRegistry(w, transport.NameUnknownErrorCode)
	}
	digest, _ := v1.NewHash(reference)
	switch {
	case kind == "manifests":
		found, known := repo.find(cmp.Or(digest, repo.tags[reference]), r.site.Pools())
		if !known || !found.isManifest {
			return notInRegistry(w, transport.ManifestUnknownErrorCode)
		}
		w.Header().Set("Docker-Content-Digest", found.Digest.String())
		w.Header().Set("Content-Type", string(found.MediaType))
		w.Header().Set("Content-Length", strconv.Itoa(len(found.Raw)))
		_, _ = w.Write(found.Raw)
		return nil
	case kind == "blobs":
		if _, known := repo.find(digest, r.site.Pools()); known {
			w.Header().Set("Docker-Content-Digest", digest.String())
			if err := serveFile(w, r, s.cache.BlobPath(digest), digest.String()); !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
		return notInRegistry(w, transport.BlobUnknownErrorCode)
	case kind == "tags" && reference == "list":
		return writeJSON(w, http.StatusOK, struct {
			Name string   `json:"name"`
			Tags []string `json:"tags"`
		}{name, slices.Sorted(maps.Keys(repo.tags))})
	}
	return notInRegistry(w, transport.UnsupportedErrorCode)
}

func notInRegistry(w http.ResponseWriter, code transport.ErrorCode) error {
	return writeJSON(w, http.StatusNotFound, struct {
		Errors []transport.Diagnostic `json:"errors"`
	}{[]transport.Diagnostic{{Code: code, Message: "not in this cluster's lock, or not in the server's cache"}}})
}

func writeJSON[T any](w http.ResponseWriter, status int, value T) error {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // only a client that left can fail this
	return nil
}
