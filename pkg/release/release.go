// Package release knows which versions of everything else go with a Kubernetes
// version.
package release

import (
	"encoding/json"
	"fmt"
	"sync"

	"golang.org/x/mod/semver"

	"github.com/builder/builder/data"
)

// Release is the versions that a cluster is built from.
type Release struct {
	Kubernetes string `json:"kubernetes"`
	Etcd       string `json:"etcd"`
	CoreDNS    string `json:"coreDNS"`
	Pause      string `json:"pause"`
	Flannel    string `json:"flannel"`
	CNIPlugins string `json:"cniPlugins"`
	KubeVIP    string `json:"kubeVIP"`
	// VSphere is empty for a Kubernetes minor that has no controller manager yet.
	VSphere string `json:"vSphere,omitempty"`
}

// row is what the kubeadm binaries from one version to another ask for.
type row struct {
	From, To             string
	Etcd, CoreDNS, Pause string
	MinContainerd        string
}

type versionTable struct {
	DefaultKubernetes, Flannel, CNIPlugins, KubeVIP string
	VSphere                                         map[string]string
	Kubeadm                                         []row
}

var table = sync.OnceValue(func() (t versionTable) {
	if err := json.Unmarshal([]byte(data.Read("releases.json")), &t); err != nil {
		panic(err)
	}
	return t
})

// Default is the Kubernetes version of a config that names none.
func Default() string { return table().DefaultKubernetes }

// Oldest is the oldest Kubernetes version that builder supports.
func Oldest() string { return table().Kubeadm[0].From }

// nearest prefers a row of the same minor, so that v1.34.0-rc.1 gets 1.34's.
func nearest(kubernetes string) row {
	rows := table().Kubeadm
	found := rows[0]
	for _, r := range rows {
		minor := semver.MajorMinor(kubernetes)
		if semver.Compare(r.From, kubernetes) <= 0 || semver.MajorMinor(r.From) == minor && semver.MajorMinor(found.From) != minor {
			found = r
		}
	}
	return found
}

// For returns the release for a Kubernetes version. One that the table lacks
// gets the tags of the nearest that it has.
func For(kubernetes string) Release {
	t, r := table(), nearest(kubernetes)
	return Release{kubernetes, r.Etcd, r.CoreDNS, r.Pause, t.Flannel, t.CNIPlugins, t.KubeVIP, t.VSphere[semver.MajorMinor(kubernetes)]}
}

// Known tells whether the table has this Kubernetes version.
func Known(kubernetes string) bool {
	r := nearest(kubernetes)
	return semver.Compare(r.From, kubernetes) <= 0 && semver.Compare(kubernetes, r.To) <= 0
}

// MinContainerd is the oldest containerd that a Kubernetes version runs on, or
// empty if every supported OS has a fitting one.
func MinContainerd(kubernetes string) string { return nearest(kubernetes).MinContainerd }

// Download is a file that a node needs. Its checksum is at URL + ".sha256".
type Download struct {
	Name string
	URL  string
}

// CNIPlugins names the download that is an archive of programs.
const CNIPlugins = "cni-plugins"

// Programs are Kubernetes' own.
var Programs = []string{"kubeadm", "kubectl", "kubelet"}

// Downloads lists the programs for one architecture.
func (r Release) Downloads(architecture string) []Download {
	var downloads []Download
	for _, name := range Programs {
		downloads = append(downloads, Download{name, fmt.Sprintf("https://dl.k8s.io/release/%s/bin/linux/%s/%s", r.Kubernetes, architecture, name)})
	}
	return append(downloads, Download{CNIPlugins, fmt.Sprintf(
		"https://github.com/containernetworking/plugins/releases/download/%[1]s/cni-plugins-linux-%[2]s-%[1]s.tgz", r.CNIPlugins, architecture)})
}
