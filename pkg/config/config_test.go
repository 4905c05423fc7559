package config_test

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/builder/builder/pkg/config"
)

const minimal = `apiVersion: v1
metadata: {name: demo}
baseDomain: example.internal
server: {url: "https://192.0.2.1:22623"}
`

const key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8g"

func parse(t *testing.T, text string) *config.Config {
	t.Helper()
	c, err := config.Parse(".", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestDefaults(t *testing.T) {
	c := parse(t, minimal+"controlPlane: {architecture: arm64}")
	got := fmt.Sprintln(c.Platform, c.OS, c.Kubernetes.Endpoint, c.Kubernetes.KubeProxy, c.Networking, c.Pools())
	const want = "metal {flatcar stable false} api.demo.example.internal:6443 true {flannel [{10.244.0.0/16 24}] [10.96.0.0/12] []} " +
		"[{control-plane 1 arm64 map[] [] [] []  []} {compute 1 arm64 map[] [] [] []  []}]\n"
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if c := parse(t, minimal+"compute: []"); len(c.Compute) != 0 {
		t.Errorf("an empty list gave %v", c.Compute)
	}
	if c := parse(t, minimal+"compute: [{replicas: 0}]"); c.ComputeReplicas() != 0 {
		t.Errorf("zero replicas gave %v", c.Compute)
	}
	c = parse(t, strings.Replace(minimal, "baseDomain: example.internal", `kubernetes: {vip: "2001:DB8::5"}`, 1)+
		`networking: {serviceNetwork: ["fd00:1::/112", 10.96.0.0/16]}`+"\ncompute: [{hosts: [{name: a, mac: 020000000001}, {name: b, mac: 020000000002}]}]")
	if got := fmt.Sprintln(c.Kubernetes.Endpoint, c.Networking.ClusterNetwork, c.ComputeReplicas()); got != "[2001:db8::5]:6443 [{fd00:10:244::/56 64} {10.244.0.0/16 24}] 2\n" {
		t.Errorf("what follows from other fields is %s", got)
	}
}

func TestSpellingsOfOneConfig(t *testing.T) {
	clean := minimal + "kubernetes: {version: v1.34.3, endpoint: \"api.example:6443\"}\nimages: [\"docker.io/library/nginx:1\"]\n" +
		"compute: [{name: compute, replicas: 2}, {name: b, replicas: 2}]\nsshKey: " + key + "\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	replace := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	for name, text := range map[string]string{
		"BOM and CRLF":     "\ufeff" + replace("\n", "\r\n"),
		"UTF-16":           utf16,
		"document markers": "---\n" + clean + "---\n# end\n",
		"no v":             replace("v1.34.3", "1.34.3"),
		"endpoint as URL":  replace("api.example:6443", "https://API.example./"),
		"trailing slash":   replace(":22623", ":22623/"),
		"short image":      replace("docker.io/library/", ""),
		"old pool name":    replace("name: compute", "name: worker"),
		"quoted number":    replace("replicas: 2", `replicas: "2"`),
		"merge key":        replace("{name: compute", "&a {name: compute", "name: b, replicas: 2", "<<: *a, name: b"),
		"empty sections":   clean + "os:\nmirrors:\ncontrolPlane: {replicas: }\n",
		"block key":        replace("sshKey: ", "sshKey: |\n  "),
	} {
		t.Run(name, func(t *testing.T) {
			if got, want := parse(t, text), parse(t, clean); !reflect.DeepEqual(got, want) {
				t.Errorf("got  %+v\nwant %+v", got, want)
			}
		})
	}
}

func TestEachFaultIsOneProblemOnItsLine(t *testing.T) {
	patch := func(text string) string { return "kubernetes: {configPatches: [" + text + "]}" }
	toml := func(text string) string { return fmt.Sprintf("controlPlane: {containerdConfig: %q}", text) }
	host := func(fields string) string {
		return "controlPlane: {hosts: [{name: a, mac: 52:54:00:00:00:01, " + fields + "}]}"
	}
	two := func(first, second string) string {
		return "compute: [{name: a, hosts: [{" + first + "}]}, {name: b, hosts: [{" + second + "}]}]"
	}
	flags := func(text string) string { return "kubernetes: {extraArgs: {" + text + "}}" }
	vSphere := func(fields string) string {
		return "cloudProvider: {name: vsphere, datacenters: [a], credentialsFile: a, " + fields + "}"
	}
	for _, test := range []struct{ line, want string }{
		{"sshkey: x", "sshkey: unknown field; did you mean sshKey?"},
		{"fips: true", "fips: unknown field; remove it, or use one of apiVersion,"},
		{"platform: vsphere", "use metal or vmware"},
		{host("addresses: [192.0.2.10]"), "a slash and a prefix length"},
		{host("addresses: [192.0.2.0/24]"), "is the network itself"},
		{host("addresses: [10.244.3.4/24]"), "overlaps networking.clusterNetwork[0].cidr"},
		{host(`addresses: ["2001:db8::1/64"]`), "there is no IPv4 address, and the cluster has IPv4 Services"},
		{host("addresses: [192.0.2.10/24], gateway: 192.0.3.1"), "in none of the host's networks"},
		{host("addresses: [192.0.2.10/24], gateway: [192.0.2.1, 192.0.2.2]"), "two gateways of one family"},
		{host("gateway: 192.0.2.1"), "no static IPv4 address"},
		{host("nameservers: [dns.example]"), "write an IP address"},
		{host("vlan: 4095"), "use 1 to 4094"},
		{host("mtu: 15"), "use 1280 to 65535"},
		{host("bond: {macs: [52:54:00:00:00:02]}"), "two cards or more"},
		{host("bond: {macs: [52:54:00:00:00:01, 52:54:00:00:00:02], mode: lacp}"), "use active-backup or 802.3ad"},
		{"controlPlane: {hosts: [{name: a}]}", "mac: required"},
		{"controlPlane: {hosts: [{name: a, mac: 01:00:5e:00:00:01}]}", "a network card's address"},
		{"controlPlane: {hosts: [{name: 'a;b', mac: 52:54:00:00:00:01}]}", "not a valid name for a node"},
		{two("name: Node1, mac: 52:54:00:00:00:01", "name: node1, mac: 52:54:00:00:00:02"), "node1 is taken by compute[0].hosts[0].name on line 5"},
		{two("name: a, mac: AA:BB:CC:00:11:22", "name: b, mac: aa-bb-cc-00-11-22"), "aa:bb:cc:00:11:22 is taken"},
		{two("name: a, mac: 020000000001, addresses: [192.0.2.9/24]", "name: b, mac: 020000000002, addresses: [192.0.2.9/25]"), "192.0.2.9 is taken"},
		{"kubernetes: {vip: 192.0.2.5/32}", "with no prefix length"},
		{"kubernetes: {vip: 10.244.0.5}", "overlaps"},
		{`kubernetes: {vip: "2001:db8::5"}`, "it is IPv6, and the cluster is not"},
		{"kubernetes: {vip: 192.0.2.5, endpoint: 192.0.2.10}", "does not lead to 192.0.2.5:6443"},
		{"kubernetes: {vip: 192.0.2.5, endpoint: 'api.example:443'}", "does not lead to 192.0.2.5:6443"},
		{"controlPlane: {labels: [a=b]}", "write it as {KEY: VALUE}"},
		{"controlPlane: {labels: {a: 'b,c'}}", "not a valid value"},
		{"controlPlane: {labels: {kubernetes.io/arch: arm64}}", "sets this label itself"},
		{"compute: [{labels: {node-role.kubernetes.io/master: }}]", "marks the control plane"},
		{"compute: [{taints: [gpu=yes]}]", "write the taint as KEY=VALUE:NoSchedule"},
		{"compute: [{taints: ['a:NoSchedule', {key: a, effect: NoSchedule}]}]", "an earlier taint"},
		{flags("kubeProxy: ['--hostname-override=${NODE_NAME}']"), "never expands ${NODE_NAME}; write $(NODE_NAME)"},
		{flags("etcd: [--name=$NODE_NAME]"), "write $(NODE_NAME)"},
		{flags("apiServer: ['--a=$(POD_IP)']"), "$(POD_IP) has no value here"},
		{flags("scheduler: ['--bind-address=$(NODE_IP)']"), "health probe"},
		{flags("scheduler: ['--v 2']"), "--NAME=VALUE"},
		{flags("scheduler: [--v, 2]"), "scheduler[1]"},
		{flags("scheduler: [--v=1, --v=2]"), "listed twice"},
		{flags("apiServer: [--cloud-provider=external]"), "set cloudProvider"},
		{flags("controllerManager: [--cluster-cidr=10.0.0.0/16]"), "differs from networking.clusterNetwork"},
		{flags("controllerManager: [--node-cidr-mask-size-ipv4=25]"), "hostPrefix"},
		{flags("etcd: [--data-dir=/var/lib/etcd-disk]"), "mount the disk there"},
		{flags("etcd: [--name=one]"), "each member needs its own"},
		{flags("apiServer: [--secure-port=443]"), "put a balancer"},
		{flags("kubelet: [--register-with-taints=a:NoSchedule]"), "use the pool's taints"},
		{flags("kubelet: [--cloud-provider=aws]"), "set cloudProvider"},
		{flags("kubelet: ['--a=b c']"), "KubeletConfiguration patch"},
		{flags("kubelet: [--hostname-override=one]"), "under hosts"},
		{flags("kubelet: [--node-labels=node-role.kubernetes.io/a=]"), "use the pool's labels"},
		{flags("kubeProxy: [--ipvs-tcp-timeout=1s]"), "KubeProxyConfiguration patch"},
		{flags("kubeProxy: [--conntrack-min=many]"), "not a value of --conntrack-min"},
		{"kubernetes: {kubeProxy: false, extraArgs: {kubeProxy: [--v=2]}}", "kubernetes.kubeProxy is false"},
		{"manifests: [{path: a, pools: [gpu]}]", `there is no pool "gpu"`},
		{"manifests: [{pools: [worker]}]", "path: required"},
		{"cloudProvider: {name: aws}", "use vsphere or external"},
		{"cloudProvider: {name: external, server: a}", "only vsphere has settings"},
		{vSphere("thumbprint: ''"), "server: required"},
		{vSphere("server: a, thumbprint: abc"), "not a SHA-1 or SHA-256"},
		{"mirrors: [{source: docker.io/library, mirror: a.example, nodes: true}]", "whole registries only"},
		{"proxy: {httpsProxy: 'http://u:hunter2#@a:3128'}", "percent-encode"},
		{"additionalTrustBundle: ca.crt", "only 0 of its 1 certificates"},
		{`additionalTrustBundle: "-----BEGIN PRIVATE KEY-----\nAAAA\n-----END PRIVATE KEY-----"`, "(PRIVATE KEY) is not a certificate"},
		{"ntpServers: ['a, b']", "one server an entry"},
		{"apiVersion: v1", "apiVersion: already set on line 1"},
		{"os: flatcar", "os: this must be a mapping"},
		{"os: {name: fcos, channel: lts}", "os.channel: \"lts\" is not supported; use stable or testing or next"},
		{"os: {autoUpdate: maybe}", "write true or false"},
		{"sshKey: ~/.ssh/id.pub", "its line 1 is not an SSH public key"},
		{"sshKey: " + key + " " + key, "folded several keys"},
		{"sshKey: '-----BEGIN OPENSSH PRIVATE KEY-----'", "this is a private key"},
		{"kubernetes: {version: 1.34}", "with its patch number"},
		{"kubernetes: {version: v1.32.9}", "use v1.33.0 or newer"},
		{"kubernetes: {version: v1.36.0}", "needs containerd v2.2.0 or newer, and flatcar stable has v2.1.5"},
		{"kubernetes: {endpoint: 192.0.2.300}", "kubernetes.endpoint"},
		{"kubernetes: {endpoint: \"a.example:70000\"}", "kubernetes.endpoint"},
		{"kubernetes: {endpoint: \"a.example; reboot\"}", "kubernetes.endpoint"},
		{"kubernetes: {endpoint: 10.100.0.5}", "overlaps networking.serviceNetwork[0] (10.96.0.0/12)"},
		{"kubernetes: {certSANs: [\"https://a\"]}", "certSANs[0]"},
		{"kubernetes: {imageRepository: \"https://a.example\"}", "not an image repository"},
		{"kubernetes: {joinTokenTTL: 30d}", "a duration such as"},
		{"kubernetes: {externalEtcd: {caFile: ca.crt}}", "endpoints: required"},
		{"kubernetes: {externalEtcd: {endpoints: [\"http://a:2379\", \"https://b:2379\"]}}", "endpoints[1]: this is not an http URL"},
		{patch("{maxPods: 3}"), "configPatches[0].kind: required"},
		{patch("{kind: Pod}"), "use InitConfiguration or"},
		{patch("{kind: ClusterConfiguration, kubernetesVersion: v1.33.0}"), "set kubernetes.version instead"},
		{patch("{kind: ClusterConfiguration, networking: {podSubnet: 10.0.0.0/16}}"), "set networking.clusterNetwork instead"},
		{patch("{kind: ClusterConfiguration, dns: {imageTag: 1.12}}"), "dns.imageTag: this has the wrong type"},
		{patch("{kind: ClusterConfiguration, controllerManager: {extraArgs: {v: 2}}}"), "a list of {name"},
		{patch("{kind: InitConfiguration, apiVersion: kubeadm.k8s.io/v1beta3}"), "as kubeadm.k8s.io/v1beta4"},
		{"networking: {clusterNetwork: [{cidr: 10.244.0.1/16}]}", "write 10.244.0.0/16"},
		{"networking: {clusterNetwork: [{cidr: nonsense}]}", "is not valid; write a CIDR"},
		{"networking: {clusterNetwork: [{cidr: 10.244.0.0/24}]}", "has room for 1 nodes, and the pools have 2"},
		{"networking: {clusterNetwork: [{cidr: 10.244.0.0/16, hostPrefix: 8}]}", "use 16 to 29"},
		{"networking: {clusterNetwork: [{cidr: 10.96.0.0/16}]}", "overlaps networking.serviceNetwork[0]"},
		{`networking: {serviceNetwork: ["fd00::/64"]}`, "use a prefix from /108 to /124"},
		{"networking: {serviceNetwork: [10.96.0.0/16, 10.97.0.0/16]}", "a second IPv4 range"},
		{`networking: {serviceNetwork: ["fd00::/112"], clusterNetwork: [{cidr: 10.244.0.0/16}]}`, "there is no IPv6 range"},
		{`networking: {serviceNetwork: ["fd00::/112", 10.96.0.0/16], machineNetwork: [{cidr: 192.0.2.0/24}]}`, "machineNetwork: there is no IPv6 range"},
		{"networking: {machineNetwork: [{cidr: 10.0.0.0/8}]}", "overlaps"},
		{"controlPlane: {replicas: 0}", "use 1 or more"},
		{"controlPlane: {replicas: three}", "write a whole number"},
		{"controlPlane: {architecture: x86_64}", "use amd64 or arm64"},
		{"compute: {name: a}", "compute: this must be a list"},
		{"compute: [{name: master}]", "another pool is named control-plane"},
		{"compute: [{name: worker}, {name: compute}]", "compute[1].name: another pool is named compute"},
		{"compute: [{name: ../a}]", "not a valid name"},
		{toml("a ="), "its line 1 is not valid TOML"},
		{toml("version = 3"), "for version 2"},
		{toml("[plugins.\"io.containerd.grpc.v1.cri\"]\nsandbox_image = 'a'"), "it changes sandbox_image"},
		{toml("[plugins.'io.containerd.cri.v1.images']\na = 1"), "not a plugin's name in config version 2"},
		{"images: [Nginx]", "images[0]: \"Nginx\" is not an image reference"},
		{"images: [~]", "this entry is empty"},
		{"mirrors: [{source: a.example}]", "mirrors[0].mirror: required"},
		{"mirrors: [{source: a.example, mirror: \"https://u:hunter2@b.example\"}]", "passwords go in pullSecret"},
		{"mirrors: [{source: docker.io, mirror: a}, {source: index.docker.io/, mirror: b}]", "has a mirror already"},
		{"pullSecret: hunter2", "not JSON"},
		{"pullSecret: '{\"auths\": {\"a\": {\"auth\": \"hunter2\"}}}'", "the entry for \"a\" cannot be read"},
		{"\tos: {}", "line 5 is indented with a tab"},
		{"```", "line 5 is a Markdown fence"},
		{"os:\u00a0{name: fcos, channel: stable}", "line 5 has a no-break space"},
		{"--- {a: b}", "a second YAML document"},
	} {
		t.Run(test.line, func(t *testing.T) {
			_, err := config.Parse(".", []byte(minimal+test.line+"\n"))
			problems, _ := errors.AsType[config.Problems](err)
			if len(problems) != 1 || problems[0].Line != 5 || !strings.Contains(err.Error(), test.want) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("got %v\nwant one problem on line 5 with %q", err, test.want)
			}
		})
	}
}

func TestLikelyMistakesAreWarnings(t *testing.T) {
	const static = "hosts: [{name: a, mac: 52:54:00:00:00:01, addresses: [192.0.2.10/24]"
	for text, want := range map[string]string{
		"controlPlane: {replicas: 2}": "an etcd of two members",
		"compute: []\ncontrolPlane: {taints: ['node-role.kubernetes.io/master:NoSchedule']}":                    "CoreDNS does not tolerate",
		"controlPlane: {" + static + "}]}":                                                                      "no gateway",
		"networking: {networkType: none}":                                                                       "until a pod network runs",
		"kubernetes: {kubeProxy: false}":                                                                        "Services will not work",
		"cloudProvider: {name: external}":                                                                       "until a controller manager runs",
		"proxy: {httpProxy: 'a.example:3128'}":                                                                  "set proxy.httpsProxy too",
		"mirrors: [{source: a.example, mirror: '127.0.0.1:5000', nodes: true}]":                                 "that node itself",
		"kubernetes: {endpoint: 192.0.2.10}\ncontrolPlane: {replicas: 3, " + static + ", gateway: 192.0.2.1}]}": "the cluster stops when that host does",
	} {
		if warnings := parse(t, minimal+text).Warnings; len(warnings) != 1 || !strings.Contains(warnings.Error(), want) {
			t.Errorf("%s\ngave %v, want %q", text, warnings, want)
		}
	}
}

func TestInputPastALimitIsRefused(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 10))
	}
	for text, want := range map[string]string{
		bomb: "aliases expand", "a: &a {<<: *a}": "aliases expand", strings.Repeat("#", 5<<20): "larger than 4 MiB", "# nothing": "empty",
	} {
		if _, err := config.Parse(".", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestPatchesReadScalarsAsKubernetesDoes(t *testing.T) {
	c := parse(t, minimal+"kubernetes: {configPatches: [{kind: KubeletConfiguration, a: no, b: 'no', c: 2030-01-02, d: 1.5, e: ~, f: [10]}]}")
	const want = `{"a":false,"b":"no","c":"2030-01-02","d":1.5,"e":null,"f":[10],"kind":"KubeletConfiguration"}`
	if got := string(c.Kubernetes.ConfigPatches[0].JSON); got != want {
		t.Errorf("got %s", got)
	}
}
