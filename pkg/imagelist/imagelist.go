// Package imagelist reads from the final documents which images a pool needs.
package imagelist

import (
	"slices"

	"github.com/builder/builder/pkg/config"
	"github.com/builder/builder/pkg/imageref"
	"github.com/builder/builder/pkg/kubeadm"
	"github.com/builder/builder/pkg/manifest"
)

// For returns the pool's images, sorted, each once. It fails if one of the
// user's pods could come to the pool without its image.
func For(c *config.Config, pool config.Pool, ofKubeadm kubeadm.Images, ofAddons []manifest.Use, users *manifest.Set) ([]imageref.Ref, error) {
	images := slices.Concat(ofKubeadm.EveryNode, c.Images, pool.Images)
	if pool.IsControlPlane() {
		images = append(images, ofKubeadm.ControlPlane...)
	}
	for _, use := range slices.Concat(ofAddons, users.Uses) {
		if use.EmbeddedIn(pool) {
			images = append(images, use.Image)
		}
	}
	slices.Sort(images)
	images = slices.Compact(images)
	return images, users.CheckEmbedded(c, pool, func(ref imageref.Ref) bool {
		_, found := slices.BinarySearch(images, ref)
		return found
	}).Err()
}
