//go:build lab

package lab

import (
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/builder/builder/hack/mirror"
	"github.com/builder/builder/pkg/assetdir"
	"github.com/builder/builder/pkg/imageref"
	"github.com/builder/builder/pkg/pki"
)

// siteManifests are in the worst order: each file needs a later one.
var siteManifests = map[string]string{
	"addons/a-widget.yaml": "{apiVersion: example.com/v1, kind: Widget, metadata: {name: one, namespace: site}}",
	"addons/b-job.json": `{"apiVersion": "v1", "kind": "List", "items": [{"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "job", "namespace": "site"},
		"spec": {"template": {"spec": {"restartPolicy": "Never",
			"initContainers": [{"name": "init", "image": "registry.example/init:v1", "command": ["sleep", "0"]}],
			"containers": [{"name": "job", "image": "registry.example/app:v1", "command": ["sleep", "0"]}]}}}}]}`,
	"addons/more/c-site.yml": "\ufeff---\r\napiVersion: v1\r\nkind: Namespace\r\nmetadata: {name: site}\r\n---\r\n" +
		`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.example.com}, spec: {group: example.com, scope: Namespaced,
		names: {kind: Widget, plural: widgets}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`,
	"addons/z-amends.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: kube-flannel-cfg, namespace: kube-flannel}, data: {note: amended}}",
	"late.yaml":            "{apiVersion: v1, kind: ConfigMap, metadata: {name: late, namespace: made-by-hand}}",
}

const siteOverlay = `variant: flatcar
version: 1.1.0
storage:
  trees: [{local: tree, path: /etc/site}]
systemd:
  units: [{name: site.service, enabled: true, contents_local: site.service}]
`

const siteFlags = `endpoint: 192.0.2.10, extraArgs: {
  apiServer: ["--kubelet-preferred-address-types=InternalIP", "--audit-log-path=/var/log/audit/$(NODE_NAME)-$(NODE_IP).log", --audit-policy-file=/etc/site/audit.yaml],
  controllerManager: [--kube-api-qps=90], scheduler: [--v=1], etcd: [--snapshot-count=9000],
  kubelet: ["--node-ip=$(NODE_IP)", "--node-labels=rack=$(NODE_NAME)", "--eviction-hard=memory.available<1Mi,nodefs.available<1,imagefs.available<1"],
  kubeProxy: ["--hostname-override=$(NODE_NAME)", --v=2, "--metrics-bind-address=0.0.0.0:10349"]}`

// tunnel is a proxy, and the only way to names under proxied.example. It notes who asked for what.
func tunnel(asked *sync.Map) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		r.Header.Set("Authorization", r.Header.Get("Proxy-Authorization"))
		_, password, _ := r.BasicAuth()
		asked.Store(r.Host+" "+password, nil)
		_, port, _ := net.SplitHostPort(r.Host)
		far, err := net.Dial("tcp", gateway+":"+port)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		defer far.Close() //nolint:errcheck // Both ends are done.
		near, _, _ := http.NewResponseController(w).Hijack()
		_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(near, far) }()
		_, _ = io.Copy(far, near)
	}
}

func TestManifestsFlagsAndSiteSettings(t *testing.T) {
	const pulled imageref.Ref = "registry.example/pulled:v1"
	publish(map[imageref.Ref]v1.Image{
		"registry.example/init:v1": mirror.Image("amd64", nil, userland(), mirror.Layer(mirror.File("init", ""))),
		pulled:                     mirror.Image("amd64", []string{"sleep", "3600"}, userland(), mirror.Layer(mirror.File("pulled", ""))),
	})
	ca := mirror.Must(pki.NewCA("site", time.Now()))
	files := map[string]string{"cni.yaml": usualFlannel(), "os/site.bu": siteOverlay, "os/tree/deep/motd": "from a tree",
		"os/tree/audit.yaml": "apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{level: Metadata, verbs: [create], resources: [{resources: [namespaces]}]}]",
		"os/site.service":    "[Service]\nExecStart=/bin/cp /etc/site/deep/motd /var/motd\n[Install]\nWantedBy=multi-user.target\n"}
	maps.Copy(files, siteManifests)
	c := newCluster(t, shape{os: "flatcar", controlPlanes: 1, compute: 1, kubernetes: siteFlags, inControlPlane: "butane: [os/site.bu]", inCompute: "butane: [os/site.bu]", files: files,
		server: `url: "https://192.0.2.1:22623", nodeImageURL: "https://files.proxied.example:8444/node-images/"`,
		extra: `  - {source: quay.io, mirror: "registry.proxied.example:8443/registry.example", nodes: true}` + "\n" + noPodNetwork + fmt.Sprintf(
			"manifests: [cni.yaml, addons/, late.yaml]\nproxy: {httpsProxy: 'http://site:pa$$%%22word@192.0.2.1:3128'}\nadditionalTrustBundle: %q", ca.Public)})
	certificate := mirror.Must(mirror.Must(ca.NewServer([]string{"*.proxied.example"}, time.Now())).TLS())
	var asked sync.Map
	serveUntilEnd(t, "3128", tunnel(&asked))
	serveUntilEnd(t, "8443", upstream(), certificate)
	serveUntilEnd(t, "8444", http.StripPrefix("/node-images", http.FileServer(http.Dir(c.dir.Path(assetdir.NodeImages)))), certificate)
	controlPlane, compute := c.newMachine("control-plane", "control-plane.ign", 10), c.newMachine("compute", "compute.ign", 20)
	controlPlane.boot()
	compute.boot()

	eventually(t, "a job runs from embedded images", c.shows("Complete", "get", "job", "job", "-n", "site"))
	check(t, c.shows("one", "get", "widgets", "-n", "site")())
	c.refuses(`late.yaml: Error from server (NotFound): namespaces "made-by-hand" not found`, "wait-for", "install-complete", "--timeout", "1s")
	run(t, c.kubectl("create", "namespace", "made-by-hand"))
	c.awaitInstall(controlPlane, compute)
	holds(t, run(t, c.kubectl("get", "configmap", "kube-flannel-cfg", "-n", "kube-flannel", "-o", "jsonpath={.data}")), "amended", "net-conf.json")
	check(t, compute.says("cat /var/motd", "from a tree")())

	// A second application.
	run(t, c.kubectl("delete", "configmap", "builder-manifests", "-n", "kube-system"))
	eventually(t, "the first has ended", func() error { return controlPlane.shell("rm /var/lib/builder/applied").Run() })
	run(t, controlPlane.shell("systemctl restart builder-apply"))
	c.awaitInstall(controlPlane, compute)
	command := run(t, c.kubectl("get", "daemonset", "kube-proxy", "-n", "kube-system", "-o", "jsonpath={.spec.template.spec.containers[0]['command','args']}"))
	if strings.Count(command, "hostname-override") != 1 || !strings.Contains(command, `"--hostname-override=$(NODE_NAME)"`) {
		t.Errorf("kube-proxy's command is %s", command)
	}
	hasOnce := func(m *machine, program, name, value string) {
		eventually(t, program+" has --"+name+" once", m.says(fmt.Sprintf(`echo "[$(tr '\0' '\n' </proc/$(pgrep -x %.15s)/cmdline | grep -e ^--%s=)]"`, program, name), "[--"+name+"="+value+"]"))
	}
	for _, m := range []*machine{controlPlane, compute} {
		hasOnce(m, "kube-proxy", "v", "2")
		hasOnce(m, "kube-proxy", "hostname-override", m.name)
		hasOnce(m, "kubelet", "node-ip", m.address)
		check(t, c.shows(m.name, "get", "nodes", "-l", "rack="+m.name)())
	}
	hasOnce(controlPlane, "kube-apiserver", "kubelet-preferred-address-types", "InternalIP")
	hasOnce(controlPlane, "kube-apiserver", "audit-log-path", "/var/log/audit/"+controlPlane.name+"-192.0.2.10.log")
	check(t, controlPlane.says("cat /var/log/audit/*", "made-by-hand")())
	hasOnce(controlPlane, "kube-controller-manager", "kube-api-qps", "90")
	hasOnce(controlPlane, "kube-scheduler", "v", "1")
	hasOnce(controlPlane, "etcd", "snapshot-count", "9000")
	eventually(t, "kube-proxy heeds a flag of its config file", controlPlane.says("curl -sS http://192.0.2.20:10349/proxyMode", "iptables"))

	run(t, c.kubectl("run", "pulled", "--image", "quay.io/pulled:v1"))
	eventually(t, "containerd pulls from the mirror", c.shows("Running", "get", "pod", "pulled"))
	var seen []string
	for request := range asked.Range {
		seen = append(seen, request.(string))
	}
	if slices.Sort(seen); !slices.Equal(seen, []string{`files.proxied.example:8444 pa$$"word`, `registry.proxied.example:8443 pa$$"word`}) {
		t.Errorf("the proxy was asked for %q", seen)
	}
	if pods := run(t, c.kubectl("get", "pods", "-n", "kube-system", "-o", "yaml")); strings.Contains(pods, "3128") {
		t.Error("the proxy's URL is in a pod of kube-system")
	}
}
