package assets

import (
	"github.com/builder/builder/graph"
	"github.com/builder/builder/pkg/assetdir"
	"github.com/builder/builder/pkg/butane"
	"github.com/builder/builder/pkg/config"
	"github.com/builder/builder/pkg/ignition"
	"github.com/builder/builder/pkg/imagelist"
	"github.com/builder/builder/pkg/lockfile"
	"github.com/builder/builder/pkg/node"
	"github.com/builder/builder/pkg/nodeos"
)

// poolAssets are one pool's shares of the targets.
type poolAssets struct {
	wants     graph.Handle[lockfile.Wants]
	cached    graph.Asset
	manifests graph.Asset
	ignition  []graph.Asset
}

func (a *Assets) wirePool(pool config.Pool) (p poolAssets) {
	g, c := a.graph, a.cluster
	p.wants = graph.Value(g, pool.Name+" image list", func() (lockfile.Wants, error) {
		images, err := imagelist.For(a.Config, pool, c.kubeadm.Get().Images, c.flannel.Get())
		return lockfile.Wants{Architecture: pool.Architecture, Images: images, Downloads: c.release.Get().Downloads(pool.Architecture)}, err
	}, c.kubeadm, c.flannel, c.release)
	pins := a.wirePins(pool, p.wants)
	p.cached = a.wireCached(pool, pins)
	image := a.wireNodeImage(pool, p.wants, pins, p.cached)

	documents := graph.Value(g, pool.Name+" documents", func() (butane.Fragment, error) {
		return node.Documents(c.kubeadm.Get(), pool, c.secrets.Get().JoinToken, c.flannel.Get())
	}, c.kubeadm, c.flannel, c.secrets)
	p.manifests = graph.Files(g, assetdir.Manifests(pool.Name), func() (files []graph.File, _ error) {
		for _, file := range documents.Get().Files {
			files = append(files, private(assetdir.Manifests(pool.Name)+node.ReadableName(file), []byte(file.Contents)))
		}
		return files, nil
	}, documents)

	full := graph.Files(g, assetdir.Config(pool.Name), func() ([]graph.File, error) {
		credentials, err := node.Credentials(a.Config, pool, c.secrets.Get())
		if err != nil {
			return nil, err
		}
		system := nodeos.ByName(a.Config.OS.Name)
		text, err := ignition.Merge(system.Name,
			system.Fragment(a.Config.OS.AutoUpdate), node.Boot(a.Config, pool, image.Get()), credentials, documents.Get())
		return []graph.File{private(assetdir.Config(pool.Name), text)}, err
	}, image, documents, c.secrets)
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
