// Package oci finds in a manifest or an index the image that containerd runs.
package oci

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// Document is an index, a manifest or a config, byte for byte as published.
type Document struct {
	v1.Descriptor
	Raw []byte
}

// Layer is one of an image's layers.
type Layer struct {
	v1.Descriptor
	DiffID v1.Hash
}

// Image is one architecture's share of a reference.
type Image struct {
	// Documents is all that containerd reads on import. The first is the one
	// that the reference names.
	Documents []Document
	Config    v1.Hash
	Layers    []Layer
}

// Source returns the verified bytes of a manifest or index, or else of a config.
type Source func(digest v1.Hash, isManifest bool) ([]byte, error)

// manifest has the fields of both an image's manifest and an index.
type manifest struct {
	SchemaVersion int
	MediaType     types.MediaType
	Manifests     []v1.Descriptor
	Config        v1.Descriptor
	Layers        []v1.Descriptor
}

const deepestIndex = 4

// Read walks from the document at digest to the image for linux on architecture.
func Read(source Source, digest v1.Hash, architecture string) (Image, error) {
	w := walk{source: source, architecture: architecture}
	if err := w.visit(digest, 0); err != nil {
		return Image{}, err
	}
	if w.image.Config == (v1.Hash{}) {
		return Image{}, fmt.Errorf("it has no image for linux/%s, only for %s; choose another image, or change the pool's architecture",
			architecture, strings.Join(w.offered, ", "))
	}
	return w.image, nil
}

type walk struct {
	source       Source
	architecture string
	image        Image
	offered      []string
}

func (w *walk) keep(digest v1.Hash, mediaType types.MediaType, raw []byte) {
	w.image.Documents = append(w.image.Documents, Document{v1.Descriptor{MediaType: mediaType, Digest: digest, Size: int64(len(raw))}, raw})
}

func (w *walk) visit(digest v1.Hash, depth int) error {
	raw, err := w.source(digest, true)
	if err != nil {
		return err
	}
	var m manifest
	if err := json.Unmarshal(raw, &m); err != nil || m.SchemaVersion != 2 || depth > deepestIndex {
		return errors.New("its manifest is not an OCI or Docker schema 2 one; push the image again with a current tool")
	}
	if m.MediaType == "" {
		if m.MediaType = types.OCIManifestSchema1; m.Manifests != nil {
			m.MediaType = types.OCIImageIndex
		}
	}
	w.keep(digest, m.MediaType, raw)
	if !m.MediaType.IsIndex() {
		return w.visitImage(m)
	}
	// containerd wants every child that matches or names no platform, and runs
	// the first that matches.
	var matching, unlabelled []v1.Descriptor
	for _, child := range m.Manifests {
		if child.Platform == nil {
			unlabelled = append(unlabelled, child)
		} else if w.matches(*child.Platform) {
			matching = append(matching, child)
		}
	}
	for _, child := range slices.Concat(matching, unlabelled) {
		if err := w.visit(child.Digest, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func (w *walk) matches(platform v1.Platform) bool {
	baseline := platform.Variant == "" || platform.Variant == map[string]string{"amd64": "v1", "arm64": "v8"}[w.architecture]
	if platform.OS == "linux" && platform.Architecture == w.architecture && baseline {
		return true
	}
	if platform.OS != "unknown" {
		w.offered = append(w.offered, platform.String())
	}
	return false
}

func (w *walk) visitImage(m manifest) error {
	raw, err := w.source(m.Config.Digest, false)
	if err != nil {
		return err
	}
	w.keep(m.Config.Digest, m.Config.MediaType, raw)
	if w.image.Config != (v1.Hash{}) {
		return nil
	}
	config, err := v1.ParseConfigFile(bytes.NewReader(raw))
	if err != nil || config.OS == "" || len(m.Layers) == 0 || len(config.RootFS.DiffIDs) != len(m.Layers) {
		w.offered = append(w.offered, "an artifact that is no container image ("+string(m.Config.MediaType)+")")
		return nil //nolint:nilerr // Read reports it, unless a sibling is the image.
	}
	if !w.matches(v1.Platform{OS: config.OS, Architecture: config.Architecture}) {
		return nil
	}
	w.image.Config = m.Config.Digest
	for i, layer := range m.Layers {
		w.image.Layers = append(w.image.Layers, Layer{layer, config.RootFS.DiffIDs[i]})
	}
	return nil
}

// ChainID is containerd's name for a layer on top of parent, which is zero for
// the lowest.
func ChainID(parent, diffID v1.Hash) v1.Hash {
	if parent == (v1.Hash{}) {
		return diffID
	}
	chain, _, _ := v1.SHA256(strings.NewReader(parent.String() + " " + diffID.String()))
	return chain
}
