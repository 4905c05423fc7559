//go:build lab

package lab

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/builder/builder/hack/mirror"
	"github.com/builder/builder/pkg/assetdir"
	"github.com/builder/builder/pkg/imageref"
	"github.com/builder/builder/pkg/lockfile"
	"github.com/builder/builder/pkg/nodeimage"
	"github.com/builder/builder/pkg/roster"
)

// The patches and containerdConfig are what a machine that is only namespaces
// needs: it may not change the host's limits, and shares the host's disk.
const configTemplate = `apiVersion: v1
metadata: {name: lab}
os: {name: %[1]s}
sshKey: ` + sshKey + `
server: {%[2]s}
kubernetes: {
  version: ` + kubernetesVersion + `, %[8]s,
  configPatches: [
    {kind: KubeProxyConfiguration, conntrack: {maxPerCore: 0}},
    {kind: InitConfiguration, nodeRegistration: &preflight {ignorePreflightErrors: [SystemVerification]}},
    {kind: JoinConfiguration, nodeRegistration: *preflight},
    {kind: KubeletConfiguration, failSwapOn: false, imageGCHighThresholdPercent: 100, evictionHard: {nodefs.available: 0%%, imagefs.available: 0%%}},
    {kind: KubeletConfiguration, %[3]s}, %[12]s]}
controlPlane: {replicas: %[4]d, containerdConfig: &containerd "plugins.'io.containerd.grpc.v1.cri'.restrict_oom_score_adj = true", %[9]s}
compute: [{replicas: %[5]d, containerdConfig: *containerd, %[10]s}, %[11]s]
images: %[7]s
%[6]s
`

const sshKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8g lab"

type shape struct {
	os                     string
	controlPlanes, compute int
	// These are config text: the fields of server and of kubernetes, more fields of
	// kubelet's config and of each pool, more pools and patches, and the file's end.
	server, kubernetes, kubelet, inControlPlane, inCompute, pools, patches, extra string
	// files go beside the config.
	files map[string]string
	// images are those beside the sample app.
	images []imageref.Ref
}

type cluster struct {
	t      testing.TB
	dir    assetdir.Dir
	os     string
	server *exec.Cmd
}

// newCluster builds the configs, stops the upstream mirror and starts the server.
func newCluster(t testing.TB, s shape) *cluster {
	t.Helper()
	c := &cluster{t: t, dir: assetdir.Dir(t.TempDir()), os: standIn(t, s.os)}
	write(t, c.dir.Path(assetdir.InstallConfig),
		fmt.Sprintf(configTemplate, s.os, cmp.Or(s.server, `url: "https://192.0.2.1:22623"`), s.kubelet, s.controlPlanes, s.compute, upstream().Config()+s.extra,
			mirror.Must(json.Marshal(append(s.images, mirror.SampleApp))), cmp.Or(s.kubernetes, "endpoint: 192.0.2.10"),
			s.inControlPlane, s.inCompute, s.pools, s.patches))
	for name, content := range s.files {
		write(t, c.dir.Path(name), content)
	}
	check(t, upstream().Resume())
	upstream().TakeRequests()
	start := time.Now()
	run(t, c.builder("create", "ignition-configs"))
	t.Logf("built from an empty cache (%.1f s)", time.Since(start).Seconds())
	upstream().Stop()
	c.server = c.builder("serve")
	runBeside(t, c.server)
	return c
}

func (c *cluster) builder(args ...string) *exec.Cmd {
	return exec.Command(*builderPath, append(args, "--dir", string(c.dir), "--cache-dir", c.dir.Path("cache"))...)
}

func (c *cluster) stopServer() {
	if c.server.ProcessState == nil {
		check(c.t, c.server.Process.Signal(os.Interrupt))
		check(c.t, c.server.Wait())
	}
}

func (c *cluster) kubectl(args ...string) *exec.Cmd {
	return exec.Command(part("kubernetes", "bin/kubectl"),
		append([]string{"--kubeconfig", c.dir.Path(assetdir.Kubeconfig), "--cache-dir", c.dir.Path("kubectl"), "--request-timeout=10s"}, args...)...)
}

// shows checks what kubectl prints.
func (c *cluster) shows(want string, args ...string) func() error {
	return prints(want, func() *exec.Cmd { return c.kubectl(args...) })
}

// refuses checks that builder fails, and why.
func (c *cluster) refuses(why string, args ...string) {
	c.t.Helper()
	if output, err := c.builder(args...).CombinedOutput(); err == nil || !strings.Contains(string(output), why) {
		c.t.Errorf("builder %s should fail with %q, and gave %v:\n%s", args, why, err, output)
	}
}

func (c *cluster) curl(route string) func() *exec.Cmd {
	return func() *exec.Cmd {
		return exec.Command("sh", "-c", `curl -sS --noproxy '*' --cacert "$0" -u ":$(cat "$1")" "$2"`,
			c.dir.Path(assetdir.ServerCA), c.dir.Path(assetdir.Token("control-plane")), "https://"+gateway+":22623"+route)
	}
}

func (c *cluster) nodeImage(pool string) nodeimage.Image {
	var state struct {
		Artifacts map[string]struct{ Value nodeimage.Image }
	}
	check(c.t, json.Unmarshal(mirror.Must(os.ReadFile(c.dir.Path(assetdir.BuildState))), &state))
	return state.Artifacts[pool+" node image"].Value
}

// interruptDownload leaves half of a part on a blank machine's disk, as a power
// cut would, and returns how many bytes are left to download.
func (c *cluster) interruptDownload(m *machine, pool string, damage func(half []byte)) (rest int64) {
	image := c.nodeImage(pool)
	first := image.Parts[len(image.Parts)/2]
	half := mirror.Must(os.ReadFile(c.dir.Path(assetdir.NodeImageDownload(image.SHA256))))[first.DownloadOffset:][:first.DownloadSize/2]
	damage(half)
	write(c.t, filepath.Join(m.disk, "var/lib/builder/parts", first.Name+"-"+first.SHA256+".tar.zst.partial"), string(half))
	rest = -int64(len(half))
	for _, part := range image.Parts {
		rest += part.DownloadSize
	}
	return rest
}

// awaitInstall also asks kubectl, so as not to take builder's word for it.
func (c *cluster) awaitInstall(machines ...*machine) {
	c.t.Helper()
	start := time.Now()
	output, err := c.builder("wait-for", "install-complete", "--timeout", patience.String()).CombinedOutput()
	if err != nil {
		c.t.Fatalf("wait-for: %v\n%s", err, output)
	}
	c.t.Logf("wait-for install-complete (%.1f s)", time.Since(start).Seconds())
	nodes := run(c.t, c.kubectl("get", "nodes", "-o",
		`jsonpath={range .items[*]}{.metadata.name} {.status.addresses[0].address} {.status.conditions[?(@.type=="Ready")].status};{end}`))
	for _, m := range machines {
		if !strings.Contains(nodes, m.name+" "+m.address+" True;") || strings.Count(nodes, ";") != len(machines) {
			c.t.Fatalf("%s is not Ready at %s, as one of %d nodes: %s", m.name, m.address, len(machines), nodes)
		}
	}
}

func (c *cluster) awaitReport(m *machine, want string) {
	c.t.Helper()
	eventually(c.t, m.name+" reports "+want, func() error {
		nodes, err := roster.Load(c.dir)
		check(c.t, err)
		for _, node := range nodes.Nodes {
			if node.Name == m.name && strings.Contains(node.String(), want) {
				return nil
			}
		}
		return fmt.Errorf("the roster has %v", nodes.Nodes)
	})
}

const workloads = `
{apiVersion: v1, kind: Pod, metadata: {name: web, labels: {app: web}},
 spec: {nodeName: %[1]s, containers: [{name: app, image: "%[3]s"}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 80, targetPort: 8080}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: client},
 spec: {nodeSelector: {kubernetes.io/hostname: %[2]s}, containers: [{name: app, image: "%[4]s"}]}}
`

// deploy runs a web server on one node by tag, and has the scheduler place a
// client on another by the index's digest.
func (c *cluster) deploy(web, client *machine) {
	c.t.Helper()
	lock, err := lockfile.Load(c.dir)
	check(c.t, err)
	pinned := string(mirror.SampleApp) + "@" + lock.Images[mirror.SampleApp].String()
	write(c.t, c.dir.Path("workloads.yaml"), fmt.Sprintf(workloads, web.name, client.name, mirror.SampleApp, pinned))
	run(c.t, c.kubectl("apply", "-f", c.dir.Path("workloads.yaml")))
}

func (c *cluster) inClient(script string) func() *exec.Cmd {
	return func() *exec.Cmd { return c.kubectl("exec", "client", "--", "sh", "-c", script) }
}

func (c *cluster) awaitTraffic() {
	c.t.Helper()
	eventually(c.t, "a pod reaches one on the other node through a Service's name",
		prints("web", c.inClient("timeout 3 wget -qO- http://web.default.svc.cluster.local./")))
}
