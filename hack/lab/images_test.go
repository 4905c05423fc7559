//go:build lab

package lab

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/builder/builder/hack/mirror"
	"github.com/builder/builder/pkg/assetdir"
	"github.com/builder/builder/pkg/imageref"
)

// killer stands before ctr, and kills the load once at each of these points. It
// holds the pins back until the last boot, as containerd reads them when it starts.
const killer = `#!/bin/bash
[[ $* != "images label "* || -e /var/was-cut ]] || sleep 60
/usr/bin/ctr "$@" || exit
case "$*" in
"snapshots ls") point=listed ;;
"snapshots prepare "*" builder-sha256:"*" sha256:"*) point=prepared ;;
"snapshots commit "*) point=committed ;;
"images import "*) point=imported ;;
*) exit ;;
esac
! mkdir "/var/killed-$point" 2>/dev/null || { systemctl kill --signal=KILL builder-load; sleep 5; }
`

const (
	unpinnedImage imageref.Ref = "registry.example/unpinned:v1"
	laterImage    imageref.Ref = "registry.example/later:v1"
	// podImage is one of awkwardImages, which no pod uses before the collection.
	podImage = "registry.example/zstd:v1"
)

func TestImagesOnContainerd2FromADisk(t *testing.T) {
	c, node, awkward := newImagesCluster(t, "flatcar", "var/opt/bin")
	image := c.nodeImage("control-plane")
	whole := mirror.Must(os.ReadFile(c.dir.Path(assetdir.NodeImage(image.SHA256))))
	whole[bytes.Index(whole, []byte("a file after all"))]++
	write(t, c.dir.Path("disk.img"), string(whole))
	eject := node.attach(c.dir.Path("disk.img"), "")

	c.installThroughKills(node, awkward)
	check(t, node.says("journalctl -u builder-load", "downloading: what is damaged on the disk")())
	check(t, prints(`builder_requests_total{code="206",route="GET /node-images/{name}"} 1`+"\n", c.curl("/metrics"))())
	eject()
	c.checkPodsStart(node)
	c.checkPod("own-users", podImage, "hostUsers: false,", `read -r _ outside _ </proc/self/uid_map; [ $outside != 0 ] && stat -c '%u %a' /data/old /data/setuid /data`,
		"0 755\n9 6755\n7 750")
	c.checkFailedLoad(node)
}

func TestImagesOnContainerd1FromTheServer(t *testing.T) {
	c, node, awkward := newImagesCluster(t, "fcos", "var/usrlocal/bin")
	c.installThroughKills(node, awkward)
	c.checkPodsStart(node)
	c.checkFailedLoad(node)
}

// newImagesCluster returns a cluster of one blank machine, whose binDir holds the killer.
func newImagesCluster(t *testing.T, system, binDir string) (*cluster, *machine, []imageref.Ref) {
	images := awkwardImages(t)
	awkward := slices.Sorted(maps.Keys(images))
	images[unpinnedImage] = mirror.Image("amd64", nil, mirror.Layer(mirror.File("unpinned", "")))
	images[laterImage] = mirror.OCI(mirror.Image("amd64", nil,
		append(mirror.Must(images[podImage].Layers()), mirror.Layer(mirror.File("data/.wh.old", ""), mirror.File("data/later", "pulled later")))...))
	publish(images)
	c := newCluster(t, shape{os: system, controlPlanes: 1, kubelet: "imageMinimumGCAge: 1ms", images: awkward})
	node := c.newMachine("control-plane", "control-plane.ign", 10)
	path := filepath.Join(node.disk, binDir, "ctr")
	write(t, path, killer)
	check(t, os.Chmod(path, 0o755))
	return c, node, awkward
}

func (c *cluster) installThroughKills(node *machine, awkward []imageref.Ref) {
	node.boot()
	eventually(c.t, "layers are being copied", node.says("ls /var/lib/containerd/*overlayfs/snapshots/*/fs/*/", "fs"))
	node.cutPower()
	write(c.t, filepath.Join(node.disk, "var/was-cut"), "")
	node.boot()
	eventually(c.t, "the node has loaded and kept its parts", node.says("ls /var/lib/builder", "kept"))
	check(c.t, node.says("echo /var/killed-*", "committed /var/killed-imported /var/killed-listed /var/killed-prepared")())
	openRegistry(c.t)
	for _, ref := range awkward {
		node.compareWithPull(ref)
	}
	c.awaitInstall(node)
}

func (c *cluster) checkPodsStart(node *machine) {
	t := c.t
	// Under disk pressure kubelet removes the unused image that was pulled, and only that.
	before := run(t, node.shell("ctr images ls -q | grep -v ^sha256:"))
	run(t, node.shell(`ctr images pull --plain-http `+registryAddress+"/"+string(unpinnedImage)+` >/dev/null && cp /var/lib/kubelet/config.yaml /run/kubelet.yaml &&
		sed -i 's/imagefs.available: .*/imagefs.available: 99%/' /var/lib/kubelet/config.yaml && systemctl restart kubelet`))
	eventually(t, "kubelet has finished collecting", node.says("journalctl -u kubelet", "must evict pod"))
	if after := run(t, node.shell("ctr images ls -q | grep -v ^sha256:")); after != before {
		t.Errorf("after kubelet's collection there are\n%s\nwant\n%s", after, before)
	}
	run(t, node.shell("cp /run/kubelet.yaml /var/lib/kubelet/config.yaml && systemctl restart kubelet"))
	c.checkPod("collected", podImage, "", "cat /data/kept", "third")

	run(t, node.shell("systemctl restart containerd"))
	c.checkPod("restarted", "registry.example/gzip:v1", "", "cat /data/kept", "third")

	upstream().TakeRequests()
	write(t, node.file("/etc/containerd/certs.d/"+registryAddress+"/hosts.toml"), `[host."http://`+registryAddress+`"]`)
	c.checkPod("later", registryAddress+"/"+string(laterImage), "", "[ ! -e /data/old ] && cat /data/later /data/kept", "pulled laterthird")
	blobs := slices.DeleteFunc(upstream().TakeRequests(), func(request string) bool { return !strings.Contains(request, "/blobs/") })
	if len(blobs) != 2 {
		t.Errorf("the later pull should fetch its config and its own layer, and asked for %v", blobs)
	}
}

// checkFailedLoad has a member lose an image, and its own copy of it.
func (c *cluster) checkFailedLoad(node *machine) {
	t := c.t
	c.stopServer()
	// A killed import leaves a lease, which would hold the images for a day.
	run(t, node.shell(`ctr leases ls -q | xargs -r ctr leases rm && ctr images ls | grep -Ff <(ctr images ls | grep -e shared -e sparse | grep -o ' sha256:[0-9a-f]* ') |
		cut -d ' ' -f 1 | xargs ctr images rm --sync`))
	eventually(t, "their layers go with them", node.says("ls /var/lib/containerd/*overlayfs/snapshots/*/fs/{which,holes} 2>/dev/null | wc -l | sed s/^/left=/", "left=4")) // the pulled copies
	// Where the node keeps its parts there is now a file.
	run(t, node.shell("mv /var/lib/builder/parts /var/parts && touch /var/lib/builder/parts"))
	node.cutPower()
	node.boot()
	eventually(t, "the journal says why, twice", node.says("journalctl -b -u builder-load | grep -c 'parts.: File exists' | sed s/^[2-9]/again/", "again"))
	check(t, node.says("systemctl show kubelet -p ExecMainStartTimestampMonotonic", "Monotonic=0")())

	run(t, node.shell("rm /var/lib/builder/parts && mv /var/parts /var/lib/builder/parts"))
	c.checkPod("rebooted", "registry.example/shared:v2", "", "stat -c '%u %a' /home/app", "8 750")
}

const podTemplate = `{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: {%s restartPolicy: Never, tolerations: [{operator: Exists}],
  priorityClassName: system-node-critical, containers: [{name: app, image: %q, command: [sh, -c, %q]}]}}`

// checkPod runs a script in a new pod. spec holds more of its fields.
func (c *cluster) checkPod(name, image, spec, script, want string) {
	c.t.Helper()
	write(c.t, c.dir.Path("pod.yaml"), fmt.Sprintf(podTemplate, name, spec, image, script))
	eventually(c.t, "the API takes the pod "+name, prints(name, func() *exec.Cmd { return c.kubectl("apply", "-f", c.dir.Path("pod.yaml")) }))
	eventually(c.t, "it runs", prints(want, func() *exec.Cmd { return c.kubectl("logs", name) }))
}
