package assets

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/builder/builder/graph"
	"github.com/builder/builder/pkg/addons"
	"github.com/builder/builder/pkg/assetdir"
	"github.com/builder/builder/pkg/butane"
	"github.com/builder/builder/pkg/config"
	"github.com/builder/builder/pkg/kubeadm"
	"github.com/builder/builder/pkg/lockfile"
	"github.com/builder/builder/pkg/manifest"
	"github.com/builder/builder/pkg/node"
	"github.com/builder/builder/pkg/release"
	"github.com/builder/builder/pkg/secrets"
)

// clusterAssets are those that all pools share.
type clusterAssets struct {
	config      graph.Handle[*config.Config]
	lock        graph.Handle[*lockfile.Lock]
	release     graph.Handle[release.Release]
	secrets     graph.Handle[*secrets.Secrets]
	kubeadm     graph.Handle[*kubeadm.Cluster]
	addonImages graph.Handle[[]manifest.Use]
	manifests   graph.Handle[*manifest.Set]
	// addons hold the cloud's credentials, which only the control plane's config needs.
	addons                          graph.Handle[butane.Fragment]
	gitIgnore, kubeconfig, serverCA graph.Asset
}

func (a *Assets) wireCluster() (c clusterAssets) {
	g := a.graph
	c.config = graph.Value(g, assetdir.InstallConfig, func() (*config.Config, error) { return a.Config, nil })
	c.lock = graph.Value(g, assetdir.Lock, func() (_ *lockfile.Lock, err error) {
		a.lock, err = lockfile.Load(a.Dir)
		return a.lock, err
	})
	c.release = graph.Value(g, "versions", func() (release.Release, error) {
		return a.chooseRelease(c.lock.Get())
	}, c.config, c.lock)
	c.kubeadm = graph.Value(g, "kubeadm cluster config", func() (*kubeadm.Cluster, error) {
		return kubeadm.NewCluster(c.config.Get(), c.release.Get())
	}, c.config, c.release)
	c.addonImages = graph.Value(g, "add-on images", func() ([]manifest.Use, error) {
		return addons.Uses(c.config.Get(), c.release.Get())
	}, c.config, c.release)
	c.manifests = graph.Value(g, "user's manifests", func() (*manifest.Set, error) {
		set, err := manifest.Load(a.Dir, c.config.Get())
		if err == nil {
			a.warn(set.Warnings)
		}
		return set, err
	}, c.config)
	login := graph.Value(g, "cloud credentials", func() (addons.Login, error) { return addons.LoadLogin(a.Dir, c.config.Get()) }, c.config)
	c.addons = graph.Value(g, "add-ons", func() (butane.Fragment, error) {
		files, err := addons.Render(a.Config, c.release.Get(), login.Get())
		return node.Manifests(files, c.manifests.Get().Files), err
	}, c.release, login, c.manifests)

	c.gitIgnore = a.wireGitIgnore(c.config)
	c.secrets = a.wireSecrets(c.lock, c.gitIgnore)
	c.kubeconfig = graph.Files(g, assetdir.Kubeconfig, func() ([]graph.File, error) {
		text, err := c.secrets.Get().AdminKubeconfig(a.Config.Metadata.Name, a.Config.Kubernetes.EndpointURL())
		return []graph.File{private(assetdir.Kubeconfig, text)}, err
	}, c.config, c.secrets)
	c.serverCA = graph.Files(g, assetdir.ServerCA, func() ([]graph.File, error) {
		return []graph.File{private(assetdir.ServerCA, []byte(c.secrets.Get().ServerCA.Public))}, nil
	}, c.secrets)
	return c
}

func private(path string, data []byte) graph.File {
	return graph.File{Path: path, Mode: 0o600, Data: data}
}

func (a *Assets) chooseRelease(lock *lockfile.Lock) (release.Release, error) {
	r := lock.PinRelease(a.Config.Kubernetes.Version)
	if message, fix := a.Config.Unfit(r.Kubernetes); message != "" {
		return r, fmt.Errorf("%s pins a version that cannot run: %s; %s", assetdir.Lock, message, fix)
	}
	if !release.Known(r.Kubernetes) {
		a.Display.Printf("note: Kubernetes %s is not in this builder's version table; etcd %s and CoreDNS %s are pinned in kubeadm's config, and pause %s in containerd's",
			r.Kubernetes, r.Etcd, r.CoreDNS, r.Pause)
	}
	return r, nil
}

func (a *Assets) wireGitIgnore(c graph.Handle[*config.Config]) graph.Asset {
	var missing []string
	return graph.Stored(a.graph, assetdir.GitIgnore, graph.Store[struct{}]{
		Load: func(context.Context) (_ struct{}, err error) {
			if missing, err = a.Dir.MissingIgnores(c.Get().SecretFiles()); err == nil && len(missing) > 0 {
				err = graph.Stale("lacks " + graph.Abridge(missing))
			}
			return struct{}{}, err
		},
		Make: func(context.Context) (struct{}, error) { return struct{}{}, a.Dir.Ignore(missing) },
	}, c)
}

// wireSecrets has git ignore the secrets before there are any.
func (a *Assets) wireSecrets(lock graph.Handle[*lockfile.Lock], gitIgnore graph.Asset) graph.Handle[*secrets.Secrets] {
	pinned := func(s *secrets.Secrets, err error) (*secrets.Secrets, error) {
		if err != nil {
			return nil, err
		}
		return s, lock.Get().PinCA(s.Fingerprint)
	}
	return graph.Stored(a.graph, "secrets/", graph.Store[*secrets.Secrets]{
		Load: func(context.Context) (*secrets.Secrets, error) {
			s, err := secrets.Load(a.Dir)
			if errors.Is(err, secrets.ErrMissing) {
				return nil, cmp.Or[error](lock.Get().PinCA(""), graph.Stale("not made yet"))
			}
			return pinned(s, err)
		},
		Make:  func(context.Context) (*secrets.Secrets, error) { return pinned(secrets.Create(a.Dir, a.Now())) },
		Needs: []graph.Asset{gitIgnore},
	}, lock)
}
