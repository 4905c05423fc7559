package assets_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/coreos/ignition/v2/config/v3_5"
	"github.com/vincent-petithory/dataurl"

	"github.com/builder/builder/hack/fixture"
	"github.com/builder/builder/hack/mirror"
	"github.com/builder/builder/pkg/assetdir"
	"github.com/builder/builder/pkg/pki"
	"github.com/builder/builder/pkg/secrets"
)

// onNode returns a pool's files, links, units and drop-ins, as Ignition reads them.
func onNode(t *testing.T, site fixture.Site, pool string) map[string]string {
	t.Helper()
	config, report, err := v3_5.ParseCompatibleVersion([]byte(site.Read(assetdir.Config(pool))))
	if err != nil || len(report.Entries) > 0 {
		t.Fatal(err, report)
	}
	found := map[string]string{}
	for _, file := range config.Storage.Files {
		contents := mirror.Must(dataurl.DecodeString(*file.Contents.Source)).Data
		if file.Contents.Compression != nil && *file.Contents.Compression == "gzip" {
			contents = mirror.Must(io.ReadAll(mirror.Must(gzip.NewReader(bytes.NewReader(contents)))))
		}
		found[file.Path] = string(contents)
	}
	for _, link := range config.Storage.Links {
		found[link.Path] = *link.Target
	}
	for _, unit := range config.Systemd.Units {
		for text, set := range map[string]*bool{"enabled ": unit.Enabled, "masked ": unit.Mask} {
			if set != nil && *set {
				found[unit.Name] += text
			}
		}
		if unit.Contents != nil {
			found[unit.Name] += *unit.Contents
		}
		for _, dropIn := range unit.Dropins {
			found[unit.Name] += *dropIn.Contents
		}
	}
	return found
}

// has with an empty text means that the path must be absent.
type has struct{ path, text string }

func expect(t *testing.T, site fixture.Site, pool string, wanted ...has) {
	t.Helper()
	found := onNode(t, site, pool)
	for _, want := range wanted {
		if got, present := found[want.path]; present != (want.text != "") || !strings.Contains(got, want.text) {
			t.Errorf("%s should hold %q, and is:\n%s", want.path, want.text, got)
		}
	}
}

func TestControlPlaneConfig(t *testing.T) {
	const founding, containerd, flannel = "/etc/builder/kubeadm-init.yaml", "/etc/containerd/config.toml", "/etc/builder/addons/flannel.yaml"
	for config, wanted := range map[string][]has{
		"os: {name: flatcar}": {
			{"containerd.service", "CONTAINERD_CONFIG=/etc/containerd/config.toml"}, {"/etc/flatcar/update.conf", "SERVER=disabled"},
			{"/etc/extensions/docker-flatcar.raw", "/dev/null"}, {"kubelet.service", "ExecStart=/opt/bin/kubelet"}, {"/opt/bin/builder-load", "#!/bin/bash"},
			{containerd, "SystemdCgroup = true"}, {founding, "volumePluginDir: /var/"}, {founding, "ttl: 0s"}, {"/etc/builder/pki/etcd/ca.key", "PRIVATE KEY"}},
		"os: {name: fcos}\ncontrolPlane: {architecture: arm64}": {
			{"containerd.service", "enabled"}, {"docker.service", "masked"}, {"kubelet.service", "ExecStart=/usr/local/bin/kubelet"},
			{"/etc/zincati/config.d/90-disable-auto-updates.toml", "enabled = false"}, {containerd, "enable_selinux = true"},
			{"/etc/builder/patches/kube-apiserver-selinux.yaml", "type: spc_t"}, {flannel, `type: "spc_t"`}, {"/etc/builder/node.env", "ARCHITECTURE=arm64"}},
		"os: {autoUpdate: true}":                                          {{"/etc/flatcar/update.conf", ""}},
		"kubernetes: {vip: 192.0.2.5}":                                    {{founding, "controlPlaneEndpoint: 192.0.2.5:6443"}, {"/etc/builder/kube-vip.yaml", `{name: address, value: "192.0.2.5"}`}},
		"kubernetes: {kubeProxy: false}\nnetworking: {networkType: none}": {{founding, "proxy:\n  disabled: true"}, {flannel, ""}},
		`networking: {serviceNetwork: ["fd00:1::/112", 10.96.0.0/16]}`: {
			{founding, "serviceSubnet: fd00:1::/112,10.96.0.0/16"}, {founding, "node-cidr-mask-size-ipv6"}, {"/etc/builder/node.env", "FAMILIES='6 4'"}, {flannel, "fd00:10:244::/56"}},
		"ntpServers: [a.example, 192.0.2.3]":                   {{"/etc/systemd/timesyncd.conf.d/builder.conf", "NTP=a.example 192.0.2.3\n"}},
		"ntpServers: [a.example, 192.0.2.3]\nos: {name: fcos}": {{"/etc/chrony.conf", "server a.example iburst\nserver 192.0.2.3 iburst\n"}},
		"proxy: {httpsProxy: 'a.example:3128'}\nnetworking: {machineNetwork: [{cidr: 192.0.2.0/24}]}\nkubernetes: {configPatches: [{kind: ClusterConfiguration, networking: {dnsDomain: edge.local}}]}": {
			{"containerd.service", "EnvironmentFile=/etc/builder/proxy.env"}, {"/etc/builder/proxy.env", `HTTPS_PROXY="http://a.example:3128"`},
			{"/etc/builder/proxy.env", `NO_PROXY=".edge.local,.svc,10.244.0.0/16,10.96.0.0/12,127.0.0.1,192.0.2.0/24,192.0.2.1,::1,api.demo.example.internal,localhost"`}},
		"  - {source: quay.io, mirror: 'mirror.example/quay', nodes: true}": {
			{"/etc/containerd/certs.d/quay.io/hosts.toml", "server = 'https://mirror.example/v2/quay'\ncapabilities = ['pull', 'resolve']\noverride_path = true"},
			{"/etc/containerd/certs.d/ghcr.io/hosts.toml", ""}},
		"compute: [{name: gpu, labels: {node-role.kubernetes.io/gpu: , a: b}}]":                                                      {{"/etc/builder/labels.txt", "gpu node-role.kubernetes.io/gpu=\n"}},
		"kubernetes: {endpoint: 192.0.2.10}\ncontrolPlane: {hosts: [{name: a, mac: 52:54:00:00:00:01, addresses: [192.0.2.10/24]}]}": {{"/etc/builder/node.env", "ENDPOINT_OWNER=a\n"}},
		"compute: []": {{founding, "taints: []"}, {"/etc/builder/kubeadm-join.yaml", "taints: []"}},
		"networking: {clusterNetwork: [{cidr: 10.224.0.0/16}]}": {{founding, "podSubnet: 10.224.0.0/16"}, {flannel, "10.224.0.0/16"}},
		`controlPlane: {containerdConfig: "[plugins.'io.containerd.grpc.v1.cri']\nmax_concurrent_downloads = 9"}`: {
			{containerd, "max_concurrent_downloads = 9"}, {containerd, "sandbox_image = 'registry.k8s.io/pause:3.10.1'"}},
		`kubernetes: {configPatches: [{kind: ClusterConfiguration, controllerManager: {extraArgs: [{name: note, value: "a: 'b'\n---\n$c"}]}}]}`: {
			{founding, "name: flex-volume-plugin-dir"}, {founding, "value: |-\n      a: 'b'\n      ---\n      $c\n"}},
		`kubernetes: {externalEtcd: {endpoints: ["https://etcd.example:2379"], caFile: etcd.pem, certFile: etcd.pem, keyFile: etcd.pem}}`: {
			{"/etc/builder/pki/apiserver-etcd-client.key", "PRIVATE KEY"}, {"/etc/builder/pki/etcd/ca.key", ""}},
	} {
		t.Run(config, func(t *testing.T) {
			site := fixture.New(t)
			etcd := mirror.Must(pki.NewCA("etcd", time.Now()))
			site.Write("etcd.pem", etcd.Public+etcd.Private)
			site.Build(config)
			expect(t, site, "control-plane", wanted...)
		})
	}
}

func TestManyHostsShareOneSmallConfig(t *testing.T) {
	var hosts strings.Builder
	for i := range 250 {
		fmt.Fprintf(&hosts, "{name: node-%d, mac: 0200000000%02[1]x, vlan: 7, nameservers: [192.0.2.53]},", i)
	}
	site := fixture.New(t)
	site.Build("compute: [{hosts: [" + hosts.String() + "]}]")
	expect(t, site, "compute", has{"/etc/builder/macs.txt", "02:00:00:00:00:f9 node-249\n"},
		has{"/etc/builder/hosts.txt", "node-249 /etc/systemd/network/10-builder-vlan7.network DHCP=true\n"},
		has{"/etc/builder/hosts.txt", "node-249 /etc/systemd/network/10-builder-vlan7.network UseDNS=false\n"})
	if size := len(site.Read(assetdir.Config("compute"))); size > 100<<10 {
		t.Errorf("the config has %d bytes", size)
	}
}

func TestSecretsStayWhereTheyBelong(t *testing.T) {
	site := fixture.New(t)
	site.Write("login.yaml", "username: vcenter-user\npassword: vcenter-secret\n")
	site.Build(`pullSecret: '{"auths": {"other.example": {"username": "u", "password": "hunter2"}}}'
cloudProvider: {name: vsphere, server: vcenter.example, datacenters: [one], credentialsFile: login.yaml}`)
	expect(t, site, "control-plane", has{"/etc/builder/addons/vsphere.yaml", "vcenter-secret"}, has{"/etc/builder/addons/vsphere.yaml", "cloud-provider-vsphere:v1.34.0"})
	expect(t, site, "compute", has{"/etc/builder/kubeadm-join.yaml", "name: cloud-provider\n    value: external"})
	s := mirror.Must(secrets.Load(site.Dir))
	holds := func(where, text string, forbidden ...string) {
		for _, secret := range append(forbidden, "hunter2", s.PoolTokenKey, s.ServerCA.Private, s.Admin.Private) {
			if strings.Contains(text, secret) {
				t.Errorf("%s holds %.40q", where, secret)
			}
		}
	}
	for path, text := range onNode(t, site, "control-plane") {
		holds(path, text)
	}
	for path, text := range onNode(t, site, "compute") {
		holds(path, text, "PRIVATE KEY", "vcenter-", s.PoolToken("control-plane"))
	}
	for _, name := range append(nodeImages(site), assetdir.Lock, assetdir.BuildState) {
		holds(name, site.Read(name), "PRIVATE KEY", "vcenter-", s.JoinToken, s.PoolToken("control-plane"), s.PoolToken("compute"))
	}
}

func nodeImages(site fixture.Site) []string {
	return mirror.Must(filepath.Glob(site.Dir.Path(assetdir.NodeImage("*"))))
}
