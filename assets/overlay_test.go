package assets_test

import (
	"strings"
	"testing"

	"github.com/builder/builder/hack/fixture"
)

const overlayHeader = "variant: flatcar\nversion: 1.1.0\n"

func TestOverlayWithLocalFilesAndTrees(t *testing.T) {
	site := fixture.New(t)
	site.Write("os/motd", "hello")
	site.Write("os/tree/deep/file", "from a tree")
	site.Write("os/site.bu", "\ufeff---\r\n"+strings.ReplaceAll(overlayHeader+`storage:
  files: [{path: /etc/motd, contents: {local: motd}}, {path: /etc/flatcar/update.conf, contents: {inline: mine}}]
  trees: [{local: tree, path: /etc/site}]
systemd:
  units: [{name: kubelet.service, dropins: [{name: site.conf, contents: "[Service]\nNice=-5"}]}]
---
`, "\n", "\r\n"))
	site.Build("compute: [{butane: [os/site.bu]}]")
	expect(t, site, "compute", has{"/etc/motd", "hello"}, has{"/etc/site/deep/file", "from a tree"}, has{"/etc/flatcar/update.conf", "mine"},
		has{"kubelet.service", "ExecStart=/opt/bin/kubelet"}, has{"kubelet.service", "Nice=-5"})
	expect(t, site, "control-plane", has{"/etc/motd", ""})

	site.Write("os/tree/deep/file", "edited")
	site.Build("compute: [{butane: [os/site.bu]}]")
	expect(t, site, "compute", has{"/etc/site/deep/file", "edited"})
}

func TestOverlayFaultsNameTheFileAndLine(t *testing.T) {
	site := fixture.New(t)
	file := func(entry string) string { return overlayHeader + "storage:\n  files:\n    - " + entry + "\n" }
	for text, want := range map[string]string{
		"":                                                "site.bu:1: os.name is flatcar",
		"# a\nvariant: fcos\nversion: 1.5.0":              "site.bu:2: os.name is flatcar, and this is not a Butane file of that variant",
		overlayHeader + "storag: {}":                      "site.bu:3: storag: unused key storag",
		overlayHeader + "storage:\n\tfiles: []":           "site.bu:4: not valid YAML",
		overlayHeader + "storage:\n  files: 3":            "site.bu:4: not valid YAML",
		overlayHeader + "---\nstorage: {}":                "site.bu:3: there is a second YAML document",
		overlayHeader + "storage:\n  trees: [{local: .}]": "site.bu:4: local: this would copy secrets to the nodes",
		overlayHeader + "ignition:\n  config:\n    replace: {source: 'data:,'}":                    "site.bu:5: this would drop all of builder's config",
		overlayHeader + "systemd:\n  units:\n    - {name: kubelet.service, contents: '[Service]'}": `site.bu:5: merged with what comes before it, Ignition refuses kubelet.service: unit "kubelet.service" is enabled, but has no install section`,
		file("{path: /lib/systemd/a}"):                                           "is read-only",
		file("{path: /opt/bin/kubelet}"):                                         "would overwrite this",
		file("{path: /etc/containerd/config.toml, append: [{inline: a}]}"):       "containerdConfig",
		file("{path: etc/a}"):                                                    "site.bu:5: storage.files.0.path: path not absolute",
		file("{path: /etc/a, mode: 644}"):                                        "site.bu:5: storage.files.0.mode: unreasonable mode",
		file("{path: /etc/a, contents: {local: absent}}"):                        "site.bu:5: storage.files.0.contents.local: open ",
		file("{path: /etc/a, contents: {local: auth/kubeconfig}}"):               "site.bu:5: local: this would copy auth/kubeconfig",
		file("{path: /usr/local/bin/a}"):                                         "site.bu:5: /usr/local/bin/a is read-only on flatcar",
		file("{path: /etc/containerd/config.toml, contents: {inline: 'a = 1'}}"): "site.bu:5: this config does not name the sandbox image registry.k8s.io/pause:3.10.1",
	} {
		site.Write("site.bu", text)
		if err := site.TryBuild("compute: [{butane: [site.bu]}]"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngave %v\nwant %s", text, err, want)
		}
	}
}
