package assets

import (
	"errors"

	"github.com/builder/builder/graph"
	"github.com/builder/builder/pkg/assetdir"
	"github.com/builder/builder/pkg/butane"
	"github.com/builder/builder/pkg/config"
	"github.com/builder/builder/pkg/ignition"
	"github.com/builder/builder/pkg/imagelist"
	"github.com/builder/builder/pkg/lockfile"
	"github.com/builder/builder/pkg/node"
	"github.com/builder/builder/pkg/nodeimage"
	"github.com/builder/builder/pkg/nodeos"
	"github.com/builder/builder/pkg/overlay"
	"github.com/builder/builder/pkg/secrets"
)

// poolAssets are one pool's shares of the targets.
type poolAssets struct {
	wants  graph.Handle[lockfile.Wants]
	cached graph.Asset
	// checked has read the files that the config names.
	checked   graph.Asset
	manifests graph.Asset
	ignition  []graph.Asset
}

func (a *Assets) wirePool(pool config.Pool) (p poolAssets) {
	g, c := a.graph, a.cluster
	p.wants = graph.Value(g, pool.Name+" image list", func() (lockfile.Wants, error) {
		images, err := imagelist.For(a.Config, pool, c.kubeadm.Get().Images, c.addonImages.Get(), c.manifests.Get())
		return lockfile.Wants{Architecture: pool.Architecture, Images: images, Downloads: c.release.Get().Downloads(pool.Architecture)}, err
	}, c.kubeadm, c.addonImages, c.manifests, c.release)
	pins := a.wirePins(pool, p.wants)
	p.cached = a.wireCached(pool, pins)
	image := a.wireNodeImage(pool, p.wants, pins, p.cached)

	parents := []graph.Asset{c.kubeadm}
	if pool.IsControlPlane() {
		parents = append(parents, c.addons)
	}
	documents := graph.Value(g, pool.Name+" documents", func() (butane.Fragment, error) {
		return a.documents(pool, c.secrets.Get())
	}, append(parents, c.secrets)...)
	overlays := graph.Value(g, pool.Name+" overlays", func() ([]*overlay.Overlay, error) { return overlay.Load(a.Dir, a.Config, pool) }, c.config)
	p.checked = graph.Value(g, pool.Name+" overlay check", func() (struct{}, error) {
		return struct{}{}, a.checkOverlays(pool, overlays.Get())
	}, append(parents, overlays)...)
	p.manifests = graph.Files(g, assetdir.Manifests(pool.Name), func() (files []graph.File, _ error) {
		for _, file := range documents.Get().Files {
			files = append(files, private(assetdir.Manifests(pool.Name)+node.ReadableName(file), []byte(file.Contents)))
		}
		return files, nil
	}, documents)

	full := graph.Files(g, assetdir.Config(pool.Name), func() ([]graph.File, error) {
		ours, err := a.setup(pool, c.secrets.Get(), image.Get(), documents.Get())
		if err != nil {
			return nil, err
		}
		text, err := ignition.Merge(a.Config.OS.Name, ours, overlay.Configs(overlays.Get()))
		return []graph.File{private(assetdir.Config(pool.Name), text)}, err
	}, image, documents, c.secrets, overlays, p.checked)
	pointer := graph.Files(g, assetdir.Pointer(pool.Name), func() ([]graph.File, error) {
		s := c.secrets.Get()
		token := s.PoolToken(pool.Name)
		text, err := ignition.Pointer(a.Config.Server.URL+"/config/"+pool.Name, token, s.ServerCA.Public)
		return []graph.File{private(assetdir.Pointer(pool.Name), text), private(assetdir.Token(pool.Name), []byte(token+"\n"))}, err
	}, c.config, c.secrets)
	p.ignition = []graph.Asset{full, pointer}
	for _, alias := range a.Config.Aliases(pool) {
		p.ignition = append(p.ignition, graph.Files(g, assetdir.Pointer(alias), func() ([]graph.File, error) {
			return []graph.File{{Path: assetdir.Pointer(alias), Link: assetdir.Pointer(pool.Name)}}, nil
		}, pointer))
	}
	return p
}

func (a *Assets) documents(pool config.Pool, s *secrets.Secrets) (butane.Fragment, error) {
	documents, err := node.Documents(a.cluster.kubeadm.Get(), pool, s.JoinToken)
	if pool.IsControlPlane() {
		documents = butane.Join(documents, a.cluster.addons.Get())
	}
	return documents, err
}

// setup returns all that builder puts on a pool's nodes.
func (a *Assets) setup(pool config.Pool, s *secrets.Secrets, image nodeimage.Image, documents butane.Fragment) (butane.Fragment, error) {
	boot, bootErr := node.Boot(a.cluster.kubeadm.Get(), a.Config, pool)
	credentials, err := node.Credentials(a.Config, pool, s)
	return butane.Join(boot, node.Settings(a.Config, pool, image), credentials, documents), errors.Join(bootErr, err)
}

// checkOverlays needs only our files' paths, so it goes without secrets and node image.
func (a *Assets) checkOverlays(pool config.Pool, overlays []*overlay.Overlay) error {
	for _, path := range a.cluster.kubeadm.Get().NeededFiles {
		if pool.IsControlPlane() && !overlay.Provide(overlays, path) {
			a.warn(config.Problems{a.Config.Kubernetes.ExtraArgs.Place.Problem("a flag names "+path+", and the control plane does not start without it", "write it there with an overlay under controlPlane.butane")})
		}
	}
	if len(overlays) == 0 {
		return nil
	}
	documents, documentsErr := a.documents(pool, &secrets.Secrets{})
	ours, err := a.setup(pool, &secrets.Secrets{}, nodeimage.Image{}, documents)
	if err := errors.Join(documentsErr, err); err != nil {
		return err
	}
	warnings, err := overlay.Check(overlays, nodeos.ByName(a.Config.OS.Name), a.cluster.kubeadm.Get().Images.Sandbox, ours)
	a.warn(warnings)
	return err
}
