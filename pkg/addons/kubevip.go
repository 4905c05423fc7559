package addons

import (
	"github.com/builder/builder/pkg/config"
	"github.com/builder/builder/pkg/nodeos"
	"github.com/builder/builder/pkg/release"
)

// kubeVIPFile is a static pod, which each control plane completes and starts.
const kubeVIPFile = "kube-vip.yaml"

func kubeVIP(c *config.Config, r release.Release) (string, error) {
	vip := c.Kubernetes.VIP
	return render(kubeVIPFile, struct {
		Image, Address, Port, SELinuxType string
		Bits                              int
	}{"ghcr.io/kube-vip/kube-vip:" + r.KubeVIP, vip.String(), config.APIPort, nodeos.ByName(c.OS.Name).SystemPodType, vip.BitLen()})
}
