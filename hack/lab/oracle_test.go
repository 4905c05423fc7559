//go:build lab

package lab

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/builder/builder/hack/mirror"
	"github.com/builder/builder/pkg/assetdir"
	"github.com/builder/builder/pkg/imageref"
	"github.com/builder/builder/pkg/pki"
)

// Without builder's pins, kubeadm answers from its own table, and so checks ours.
const unpinned = "configPatches: [{kind: ClusterConfiguration, dns: {imageTag: null}, etcd: {local: {imageTag: null}}}]"

func TestKubeadmAgrees(t *testing.T) {
	for _, test := range []struct{ name, kubernetes, rest string }{
		{name: "defaults"},
		{name: "version table", kubernetes: unpinned},
		{name: "fcos with no compute", rest: "os: {name: fcos}\ncompute: []"},
		{name: "custom repository", kubernetes: "imageRepository: mirror.example:5000/k8s"},
		{name: "repository on Docker Hub", kubernetes: "imageRepository: someone"},
		{name: "external etcd", kubernetes: `externalEtcd: {endpoints: ["https://etcd.example:2379"], caFile: ca.crt, certFile: client.crt, keyFile: client.key}`},
		{name: "external etcd without TLS", kubernetes: `externalEtcd: {endpoints: ["http://192.0.2.7:2379"]}, imageRepository: mirror.example`},
		{name: "names and expiry", kubernetes: `certSANs: ["*.example.internal", 192.0.2.5], joinTokenTTL: 720h, endpoint: "[2001:db8::1]:8443"`},
		{name: "patched images", kubernetes: "imageRepository: a.example, configPatches: [{kind: ClusterConfiguration, " +
			"dns: {imageRepository: registry.k8s.io, imageTag: v1.11.3}, etcd: {local: {imageRepository: b.example/x}}}]"},
		{name: "add-ons off", kubernetes: "configPatches: [{kind: ClusterConfiguration, dns: {disabled: yes}, proxy: {disabled: true}}]"},
		{name: "flags", kubernetes: `extraArgs: {apiServer: ["--a=$(NODE_IP)"], scheduler: [--v=2], etcd: ["--b=$(NODE_NAME)"], kubelet: ["--node-ip=$(NODE_IP)"],` +
			`kubeProxy: [--proxy-mode=ipvs, --ipvs-strict-arp, --ipvs-scheduler=lc, --masquerade-all, "--nodeport-addresses=192.0.2.0/24,10.0.0.0/8", --profiling,` +
			`--conntrack-min=1, --conntrack-max-per-core=0, --feature-gates=NFTablesProxyMode=true, --bind-address=0.0.0.0, "--healthz-bind-address=0.0.0.0:1",` +
			`"--metrics-bind-address=0.0.0.0:2", --cluster-cidr=10.244.0.0/16, --detect-local-mode=NodeCIDR, --iptables-sync-period=9s, --iptables-min-sync-period=2s]}`},
		{name: "dual stack and taints", kubernetes: "kubeProxy: false",
			rest: `networking: {serviceNetwork: [10.96.0.0/12, "fd00::/108"]}` + "\ncloudProvider: {name: external}\ncompute: [{taints: ['a=b:NoExecute']}]"},
		{name: "patched components", kubernetes: `configPatches: [{kind: KubeletConfiguration, maxPods: 250}, {kind: KubeProxyConfiguration, mode: nftables},` +
			`{kind: ClusterConfiguration, controllerManager: {extraArgs: [{name: v, value: "2"}]}}]`},
	} {
		t.Run(test.name, func(t *testing.T) { askKubeadm(t, kubernetesVersion, test.kubernetes, test.rest) })
	}
	t.Run("release newer than the table", func(t *testing.T) { askKubeadm(t, "v1.34.99", "", "") })
	t.Run("version table of 1.33", func(t *testing.T) { askKubeadm(t, "v1.33.4", unpinned, "") })
	t.Run("1.33", func(t *testing.T) { askKubeadm(t, "v1.33.4", "", "os: {name: fcos}") })
}

func askKubeadm(t *testing.T, version, kubernetes, rest string) {
	t.Helper()
	c := &cluster{t: t, dir: assetdir.Dir(t.TempDir())}
	ca := mirror.Must(pki.NewCA("etcd", time.Now()))
	client := mirror.Must(ca.NewClient("apiserver", "etcd", time.Now()))
	for name, content := range map[string]string{"ca.crt": ca.Public, "client.crt": client.Public, "client.key": client.Private} {
		write(t, c.dir.Path(name), content)
	}
	write(t, c.dir.Path(assetdir.InstallConfig), fmt.Sprintf(
		"apiVersion: v1\nmetadata: {name: lab}\nbaseDomain: example.internal\nserver: {url: \"https://192.0.2.1\"}\nkubernetes: {version: %s, %s}\n%s\n",
		version, kubernetes, rest))
	run(t, c.builder("create", "manifests"))

	program := part("kubernetes", "bin/kubeadm")
	if strings.HasPrefix(version, "v1.33.") {
		program = part("older-kubernetes", "bin/kubeadm")
	}
	// kubeadm looks for the join's kubeconfig where a node has it.
	kubeadm := func(args ...string) *exec.Cmd {
		const onNode = `mount -t tmpfs tmpfs /etc && mkdir /etc/builder && touch /etc/builder/join.conf && exec "$@"`
		return exec.Command("unshare", append([]string{"--mount", "sh", "-c", onNode, "-", program, "config"}, args...)...)
	}
	documents := mirror.Must(filepath.Glob(c.dir.Path(assetdir.Manifests("*") + "kubeadm-*.yaml")))
	if len(documents) < 2 {
		t.Fatalf("there are only these documents: %v", documents)
	}
	for _, document := range documents {
		run(t, kubeadm("validate", "--config", document))
	}

	// builder replaces kube-proxy's whole command, so it must know kubeadm's.
	if kubernetes == "" {
		holds(t, run(t, exec.Command(program, "init", "phase", "addon", "kube-proxy", "--print-manifest", "--apiserver-advertise-address", gateway, "--kubernetes-version", version)),
			"command:\n        - /usr/local/bin/kube-proxy\n        - --config=/var/lib/kube-proxy/config.conf\n        - --hostname-override=$(NODE_NAME)\n        securityContext:")
	}

	var theirs []string
	for image := range strings.FieldsSeq(run(t, kubeadm("images", "list", "--config", c.dir.Path(assetdir.Manifests("control-plane")+"kubeadm-init.yaml")))) {
		theirs = append(theirs, string(mirror.Must(imageref.Parse(image))))
	}
	slices.Sort(theirs)
	ours := slices.DeleteFunc(strings.Fields(run(t, c.builder("images", "list", "--pool", "master"))),
		func(image string) bool { return strings.HasPrefix(image, "ghcr.io/flannel-io/") })
	if !slices.Equal(ours, theirs) {
		t.Errorf("builder lists %v\nkubeadm lists %v", ours, theirs)
	}
}
