package nodeimage

import (
	"archive/tar"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/builder/builder/pkg/imageref"
)

// layout returns an OCI archive of the images without their layers, and the
// names in it. A tagged image is named by digest too, as after a pull.
func (c *contents) layout() (archive string, names []imageref.Ref, err error) {
	var text strings.Builder
	out := tar.NewWriter(&text)
	add := func(name string, content []byte) {
		err = errors.Join(err, writeFile(out, &tar.Header{Name: name, Mode: 0o644, Size: int64(len(content))}, strings.NewReader(string(content))))
	}
	index := v1.IndexManifest{SchemaVersion: 2}
	written := map[v1.Hash]bool{}
	for _, image := range c.images {
		top := image.Documents[0].Descriptor
		for _, name := range []imageref.Ref{image.ref, image.ref.At(top.Digest.String())} {
			if !slices.Contains(names, name) {
				top.Annotations = map[string]string{"io.containerd.image.name": string(name)}
				names, index.Manifests = append(names, name), append(index.Manifests, top)
			}
		}
		for _, document := range image.Documents {
			if !written[document.Digest] {
				written[document.Digest] = true
				add("blobs/sha256/"+document.Digest.Hex, document.Raw)
			}
		}
	}
	encoded, encodeErr := json.Marshal(index)
	add("index.json", encoded)
	add("oci-layout", []byte(`{"imageLayoutVersion":"1.0.0"}`))
	err = errors.Join(err, encodeErr, out.Close())
	return text.String(), names, err
}
