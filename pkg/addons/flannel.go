// Package addons renders the manifests that are applied after `kubeadm init`.
package addons

import (
	"encoding/json"
	"strings"
	"text/template"

	"github.com/builder/builder/data"
	"github.com/builder/builder/pkg/config"
	"github.com/builder/builder/pkg/nodeos"
	"github.com/builder/builder/pkg/release"
)

// Manifest is a file of Kubernetes objects.
type Manifest struct{ Name, Contents string }

// FlannelCNIConfig is the file that flannel writes on a node once pods can start there.
const FlannelCNIConfig = "/etc/cni/net.d/10-flannel.conflist"

// Flannel renders the pod network from the same range that kubeadm gets.
func Flannel(c *config.Config, r release.Release) (Manifest, error) {
	type backend struct{ Type string }
	network, err := json.Marshal(struct {
		Network string
		Backend backend
	}{c.Networking.ClusterNetwork[0].CIDR.String(), backend{"vxlan"}})
	if err != nil {
		return Manifest{}, err
	}
	host, port := c.Kubernetes.EndpointHostPort()
	return render("flannel.yaml", struct{ Image, PluginImage, Network, APIHost, APIPort, SELinuxType, CNIConfig string }{
		"ghcr.io/flannel-io/flannel:" + r.Flannel, "ghcr.io/flannel-io/flannel-cni-plugin:" + r.FlannelCNI,
		string(network), host, port, nodeos.ByName(c.OS.Name).SystemPodType, FlannelCNIConfig,
	})
}

func render[T any](name string, values T) (Manifest, error) {
	quote := func(text string) (string, error) {
		encoded, err := json.Marshal(text)
		return string(encoded), err
	}
	var contents strings.Builder
	parsed := template.Must(template.New(name).Funcs(template.FuncMap{"quote": quote}).Parse(data.Read("manifests/" + name + ".tmpl")))
	err := parsed.Execute(&contents, values)
	return Manifest{name, contents.String()}, err
}
