package nodeimage

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/builder/builder/pkg/imageref"
)

// index is what tells the node's loader how the layers make images.
func (c *contents) index() (source, error) {
	var snapshots, images, layout strings.Builder
	for _, s := range c.snapshots {
		fmt.Fprint(&snapshots, s.chainID, " ", s.part)
		if s.parent != nil {
			fmt.Fprint(&snapshots, " ", s.parent.chainID)
		}
		snapshots.WriteString("\n")
	}
	for _, image := range c.images {
		fmt.Fprintln(&images, image.ref, image.byDigest(), image.Config, image.top.chainID)
	}
	documents, err := c.layout()
	err = cmp.Or(err, textFiles(documents).writeTar(&layout))
	return textFiles(map[string]string{
		"format":        formatVersion + "\n",
		"snapshots.txt": snapshots.String(),
		"images.txt":    images.String(),
		"images.tar":    layout.String(),
	}), err
}

func (e embedded) byDigest() imageref.Ref { return e.ref.At(e.Documents[0].Digest.String()) }

// layout returns the files of an OCI layout of the images without their layers.
// A tagged image is named by digest too, as after a pull.
func (c *contents) layout() (map[string]string, error) {
	files := map[string]string{"oci-layout": `{"imageLayoutVersion":"1.0.0"}`}
	index := v1.IndexManifest{SchemaVersion: 2}
	named := map[imageref.Ref]bool{}
	for _, image := range c.images {
		top := image.Documents[0].Descriptor
		for _, name := range []imageref.Ref{image.ref, image.byDigest()} {
			if !named[name] {
				top.Annotations = map[string]string{"io.containerd.image.name": string(name)}
				named[name], index.Manifests = true, append(index.Manifests, top)
			}
		}
		for _, document := range image.Documents {
			files["blobs/sha256/"+document.Digest.Hex] = string(document.Raw)
		}
	}
	encoded, err := json.Marshal(index)
	files["index.json"] = string(encoded)
	return files, err
}
