// Package imagelist reads from the final documents which images a pool needs.
package imagelist

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/builder/builder/pkg/addons"
	"github.com/builder/builder/pkg/config"
	"github.com/builder/builder/pkg/imageref"
	"github.com/builder/builder/pkg/kubeadm"
)

// For returns the pool's images, sorted, each once.
func For(c *config.Config, pool config.Pool, ofKubeadm kubeadm.Images, manifests ...addons.Manifest) ([]imageref.Ref, error) {
	images := slices.Concat(ofKubeadm.EveryNode, c.Images, pool.Images)
	if pool.IsControlPlane() {
		images = append(images, ofKubeadm.ControlPlane...)
	}
	for _, manifest := range manifests {
		found, err := inManifest(manifest.Contents)
		if err != nil {
			return nil, fmt.Errorf("read the images of %s: %w", manifest.Name, err)
		}
		images = append(images, found...)
	}
	slices.Sort(images)
	return slices.Compact(images), nil
}

type container struct{ Image string }

type workload struct {
	Spec struct {
		Template struct {
			Spec struct {
				Containers     []container
				InitContainers []container `yaml:"initContainers"`
			}
		}
	}
}

func inManifest(contents string) (images []imageref.Ref, err error) {
	for stream := yaml.NewDecoder(strings.NewReader(contents)); ; {
		var object workload
		if err := stream.Decode(&object); errors.Is(err, io.EOF) {
			return images, nil
		} else if err != nil {
			return nil, err
		}
		pod := object.Spec.Template.Spec
		for _, c := range slices.Concat(pod.InitContainers, pod.Containers) {
			ref, err := imageref.Parse(c.Image)
			if err != nil {
				return nil, fmt.Errorf("%q: %w", c.Image, err)
			}
			images = append(images, ref)
		}
	}
}
