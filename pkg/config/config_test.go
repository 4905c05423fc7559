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
	got := fmt.Sprint(c.OS, c.Kubernetes.Endpoint, c.Networking, c.Pools())
	const want = "{flatcar stable false}api.demo.example.internal:6443{flannel [{10.244.0.0/16 24}] [10.96.0.0/12] []} [{control-plane 1 arm64 [] } {compute 1 arm64 [] }]"
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if c := parse(t, minimal+"compute: []"); len(c.Compute) != 0 {
		t.Errorf("an empty list gave %v", c.Compute)
	}
	if c := parse(t, minimal+"compute: [{replicas: 0}]"); c.ComputeReplicas() != 0 {
		t.Errorf("zero replicas gave %v", c.Compute)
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
	for _, test := range []struct{ line, want string }{
		{"sshkey: x", "sshkey: unknown field; did you mean sshKey?"},
		{"platform: metal", "platform: unknown field; remove it, or use one of apiVersion,"},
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
		{"networking: {serviceNetwork: [\"fd00::/112\"]}", "only IPv4"},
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
