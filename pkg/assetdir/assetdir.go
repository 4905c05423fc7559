// Package assetdir owns the names in the asset directory. All are relative to it.
package assetdir

import "path/filepath"

// Dir is the path of an asset directory.
type Dir string

// Path returns where name is. An absolute name stays as it is.
func (d Dir) Path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(string(d), name)
}

// The fixed names.
const (
	InstallConfig = "install-config.yaml"
	Lock          = "builder.lock.json"
	GitIgnore     = ".gitignore"
	Secrets       = "secrets/cluster.json"
	Kubeconfig    = "auth/kubeconfig"
	ServerCA      = "auth/server-ca.crt"
	NodeImages    = "node-images"
	BuildState    = "state/build.json"
	BuildMutex    = "state/build.flock"
	ClusterState  = "state/cluster.json"
	ClusterMutex  = "state/cluster.flock"
)

// Pointer is the config that a pool's machines boot with.
func Pointer(pool string) string { return pool + ".ign" }

// Config is a pool's full config.
func Config(pool string) string { return "configs/" + pool + ".ign" }

// Token is the file that holds a pool's token for the server.
func Token(pool string) string { return "auth/tokens/" + pool }

// Manifests is the folder of a pool's documents, written out to read.
func Manifests(pool string) string { return "manifests/" + pool + "/" }

// NodeImage is the node image with the given hash.
func NodeImage(sha256 string) string { return NodeImages + "/" + sha256 + ".img" }

// NodeImageDownload is the compressed copy that nodes download.
func NodeImageDownload(sha256 string) string { return NodeImage(sha256) + ".zst" }
