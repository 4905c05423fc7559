//go:build lab

package lab

import (
	"fmt"
	"strings"
	"testing"

	"github.com/builder/builder/pkg/roster"
)

func TestFlatcarInstallsAndRebootsOffline(t *testing.T) {
	c := newCluster(t, shape{os: "flatcar", controlPlanes: 1, compute: 1})
	controlPlane, compute := c.newMachine("control-plane", "master.ign", 10), c.newMachine("compute", "worker.ign", 20)
	controlPlane.boot()
	compute.boot()
	c.awaitInstall(controlPlane, compute)
	c.deploy(controlPlane, compute)
	c.awaitTraffic()

	images := run(t, compute.shell("ctr images ls -q"))
	if !strings.Contains(images, "kube-proxy") || strings.Contains(images, "etcd") || strings.Contains(images, "kube-apiserver") {
		t.Errorf("compute should have its own images, and none of the control plane's:\n%s", images)
	}
	check(t, compute.says("cat /var/home/core/.ssh/authorized_keys.d/*", sshKey)())
	c.awaitReport(controlPlane, "joined")
	check(t, prints("config is closed", c.curl("/config/master"))())

	c.stopServer()
	controlPlane.cutPower()
	compute.cutPower()
	// The control plane waits for its own address, though another comes first.
	own := controlPlane.address
	controlPlane.address = "192.0.2.99"
	controlPlane.boot()
	eventually(t, "it waits for its address", controlPlane.says("journalctl -u builder-identify", "waiting: for "+own))
	controlPlane.address = own
	run(t, controlPlane.shell("ip address add "+own+"/24 dev eth0"))
	compute.boot()
	c.awaitTraffic()
	c.awaitInstall(controlPlane, compute)
	// A pod that fails to start is tried again only 10 s later.
	for _, m := range []*machine{controlPlane, compute} {
		check(t, m.says("journalctl -u kubelet | grep -c 'failed to setup network for sandbox' | sed s/^/failures=/", "failures=0")())
	}
}

func TestFedoraCoreOSComputeFirstAndInitKilled(t *testing.T) {
	c := newCluster(t, shape{os: "fcos", controlPlanes: 1, compute: 1,
		extra: "networking: {clusterNetwork: [{cidr: 10.224.0.0/16, hostPrefix: 25}], machineNetwork: [{cidr: 192.0.2.0/24}]}"})
	controlPlane, compute := c.newMachine("control-plane", "control-plane.ign", 10), c.newMachine("compute", "compute.ign", 20)
	rest := c.interruptDownload(compute, "compute", func([]byte) {})
	compute.boot()
	c.awaitReport(compute, "waiting for https://192.0.2.10:6443")
	check(t, prints(fmt.Sprintf(`builder_response_bytes_total{route="GET /node-images/{name}"} %v`, float64(rest)), c.curl("/metrics"))())

	c.interruptDownload(controlPlane, "control-plane", func(half []byte) { half[len(half)/2]++ })
	controlPlane.boot()
	c.awaitReport(controlPlane, "failed the download of the node image is damaged")
	eventually(t, "kubeadm init is killed once etcd has data",
		controlPlane.says("[ -d /var/lib/etcd/member/wal ] && kill -9 $(pgrep -x kubeadm) && [ ! -e /var/lib/builder/done ] && echo killed", "killed"))
	c.awaitInstall(controlPlane, compute)
	check(t, controlPlane.says("journalctl -u builder-join", "resetting: after an attempt that did not finish")())
	check(t, controlPlane.says("cat /etc/kubernetes/manifests/etcd.yaml", "type: spc_t")())
	c.deploy(controlPlane, compute)
	c.awaitTraffic()
	check(t, compute.says("grep -q resolv-conf /var/lib/builder/kubelet.env || echo its own", "its own")())
	check(t, c.shows("10.224.0.128/25", "get", "node", compute.name, "-o", "jsonpath={.spec.podCIDR}")())
}

func TestFaultyPatchStopsANodeBeforeTheGrant(t *testing.T) {
	c := newCluster(t, shape{os: "flatcar", controlPlanes: 1, kubelet: "maxPod: 250"})
	controlPlane := c.newMachine("control-plane", "control-plane.ign", 10)
	controlPlane.boot()
	c.awaitReport(controlPlane, `unknown field "maxPod"`)
	c.refuses("maxPod", "wait-for", "install-complete", "--timeout", "2s")
	if nodes, err := roster.Load(c.dir); err != nil || nodes.Founder.ID != "" {
		t.Errorf("the roster is %+v, %v", nodes, err)
	}
}

func TestFoundingHappensOnce(t *testing.T) {
	c := newCluster(t, shape{os: "flatcar", controlPlanes: 2})
	first, second := c.newMachine("control-plane", "control-plane.ign", 10), c.newMachine("control-plane", "control-plane.ign", 11)
	first.boot()
	eventually(t, "kubeadm init is under way", first.says("ls /var/lib/etcd/member", "wal"))
	first.cutPower()
	second.boot()
	c.awaitReport(second, "an install on "+first.name+" is founding the cluster")
	first.boot()
	eventually(t, "the second's etcd is joining", second.says("ls /var/lib/etcd/member", "wal"))
	second.cutPower()
	second.boot()
	c.awaitInstall(first, second)
	c.awaitReport(second, "joined")

	// As after a power cut just before "done": the quorum now needs its etcd.
	run(t, second.shell("rm -f /var/lib/builder/{done,reported}"))
	second.cutPower()
	second.boot()
	eventually(t, "it finishes its join", second.says("ls /var/lib/builder", "reported"))
	check(t, second.says("journalctl -u builder-join | grep -c resetting: | sed s/^/resets=/", "resets=0")())
	// With no compute replicas, the scheduler may use the control plane.
	c.deploy(first, second)
	c.awaitTraffic()

	other := newCluster(t, shape{os: "flatcar", controlPlanes: 1, server: `url: "https://192.0.2.1:22625"`})
	stranger := other.newMachine("control-plane", "control-plane.ign", 12)
	stranger.boot()
	other.awaitReport(stranger, "belongs to another cluster")
	eventually(t, "it stops for good", stranger.says("systemctl show builder-join -p ActiveState", "=failed"))
	check(t, stranger.says("[ -e /var/lib/builder/attempt ] || echo untouched", "untouched")())
}
