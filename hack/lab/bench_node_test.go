//go:build lab

package lab

import (
	"context"
	"embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/builder/builder/hack/mirror"
	"github.com/builder/builder/pkg/assetdir"
	"github.com/builder/builder/pkg/kubeapi"
	"github.com/builder/builder/pkg/secrets"
)

//go:embed peers
var peers embed.FS

func peerFile(name string) string { return string(mirror.Must(peers.ReadFile("peers/" + name))) }

// blankMachine is on a 1 Gbit/s link.
func (b bench) blankMachine(pool string, number int) *machine {
	m := b.newMachine(pool, assetdir.Pointer(pool), number)
	m.rate = "1gbit"
	return m
}

// discard frees a machine's disk for the next round, and has the server forget it.
func (b bench) discard(m *machine) {
	m.cutPower()
	b.remove(m.disk)
	check(b.t, os.RemoveAll(b.dir.Path(assetdir.ClusterState)))
}

func (m *machine) amendUnit(unit, text string) {
	write(m.t, filepath.Join(m.disk, "upper/etc/systemd/system", unit+".service.d/bench.conf"), text+"\n")
}

func (m *machine) skipUnit(unit string) { m.amendUnit(unit, "[Unit]\nConditionPathExists=/never") }

// runUsual has a unit run a step of the usual recipe instead.
func (m *machine) runUsual(unit, step string) {
	write(m.t, filepath.Join(m.disk, "var/usual.sh"), peerFile("usual.sh"))
	m.amendUnit(unit, "[Service]\nExecStart=\nExecStart=/bin/bash /var/usual.sh "+step)
	m.skipUnit("builder-keep")
}

// timeLoad gives how long builder-load runs on a blank machine that has the
// programs already.
func (b bench) timeLoad(system string, prepare func(*machine) (undo func())) func() float64 {
	return func() float64 {
		m := b.blankMachine("control-plane", 10)
		m.os = system
		write(b.t, filepath.Join(m.disk, "var/lib/builder/installed"), b.nodeImage("control-plane").SHA256)
		m.skipUnit("builder-join")
		m.skipUnit("builder-keep")
		defer prepare(m)()
		defer b.discard(m)
		m.boot()
		// Starting it waits for the job under way, where polling would take a core.
		eventually(b.t, "it has loaded", func() error { return m.shell("systemctl start builder-load").Run() })
		var start, end float64
		mirror.Must(fmt.Sscan(run(b.t, m.shell(`for at in Start Exit; do systemctl show builder-load --value -p ExecMain${at}TimestampMonotonic; done`)), &start, &end))
		check(b.t, m.says("systemctl show builder-load -p NRestarts", "=0")())
		check(b.t, m.says("echo $(ctr images check | grep -c '^registry.example.*:v1 .* true *$') unpacked", fmt.Sprint(b.extraImages, " unpacked"))())
		return (end - start) / 1e6
	}
}

// compareLoads measures on both containerds.
func (b bench) compareLoads(work string, target float64, ours, peer func(*machine) func()) {
	for _, on := range []struct{ containerd, system string }{{"2.1", b.os}, {"1.6", standIn(b.t, "fcos")}} {
		times := medians(b.rounds, b.timeLoad(on.system, ours), b.timeLoad(on.system, peer))
		timeRow(work+", containerd "+on.containerd, times[0], times[1], target)
	}
}

func (b bench) loadFromDisk() {
	image, archive := b.nodeImage("control-plane"), b.archive("control-plane")
	b.compareLoads("Images usable, from a disk", 5,
		func(m *machine) func() { return m.attach(b.dir.Path(assetdir.NodeImage(image.SHA256)), "") },
		func(m *machine) func() {
			m.runUsual("builder-load", "import /dev/disk/by-label/archive")
			return m.attach(archive, "archive")
		})
	bytes, _ := b.unpacked()
	floor := medians(b.rounds, func() float64 {
		return b.scratch(func(dir string) float64 {
			return b.seconds(exec.Command("dd", "if=/dev/zero", "of="+dir+"/zeros", "bs=4M", fmt.Sprint("count=", bytes>>22), "oflag=direct", "conv=fsync"))
		})
	})
	fmt.Printf("| Only writing that many bytes to the disk | | %.3g s | | | |\n", floor[0])
}

func (b bench) loadFromServer() {
	archive := filepath.Base(b.archive("control-plane"))
	b.compareLoads("Images usable, over 1 Gbit/s", 2.5,
		func(*machine) func() { return func() {} },
		func(m *machine) func() {
			m.runUsual("builder-load", "download_and_import "+archive)
			return func() {}
		})
}

func (b bench) bootToReady() {
	usual := func(controlPlane, compute *machine) {
		for pool, m := range map[string]*machine{"control-plane": controlPlane, "compute": compute} {
			m.runUsual("builder-load", fmt.Sprintf("provision %s %s", filepath.Base(b.programsArchive()), filepath.Base(b.archive(pool))))
		}
		write(b.t, filepath.Join(controlPlane.disk, "var/flannel.yaml"), usualFlannel())
		controlPlane.runUsual("builder-join", "init")
		compute.runUsual("builder-join", "join")
	}
	var complete [2][]float64
	boot := func(side int, prepare func(controlPlane, compute *machine)) func() float64 {
		return func() float64 {
			controlPlane, compute := b.blankMachine("control-plane", 10), b.blankMachine("compute", 20)
			defer b.discard(controlPlane)
			defer b.discard(compute)
			prepare(controlPlane, compute)
			syscall.Sync()
			start, readyNodes := time.Now(), b.readyNodes()
			controlPlane.boot()
			compute.boot()
			eventually(b.t, "both are Ready", func() error {
				if _, err := os.Stat(filepath.Join(controlPlane.disk, "var/initialized")); err == nil {
					write(b.t, filepath.Join(compute.disk, "var/initialized"), "")
				}
				return readyNodes(2)
			})
			ready := time.Since(start).Seconds()
			b.awaitInstall(controlPlane, compute)
			complete[side] = append(complete[side], time.Since(start).Seconds())
			return ready
		}
	}
	times := medians(b.rounds, boot(0, func(_, _ *machine) {}), boot(1, usual))
	timeRow("Start to both nodes Ready", times[0], times[1], 2)
	times = mediansOf(complete[:]...)
	timeRow("Start to CoreDNS ready too", times[0], times[1], 0)
}

// readyNodes asks the API itself, as running kubectl again and again would slow the nodes.
func (b bench) readyNodes() func(want int) error {
	api := mirror.Must(kubeapi.New("https://192.0.2.10:6443", mirror.Must(secrets.Load(b.dir)), time.Now()))
	return func(want int) error {
		ctx, cancel := context.WithTimeout(b.t.Context(), time.Second)
		defer cancel()
		nodes, err := api.Nodes(ctx)
		nodes = slices.DeleteFunc(nodes, func(n kubeapi.Node) bool {
			status, _ := n.Ready()
			return status != "True"
		})
		if err == nil && len(nodes) < want {
			err = fmt.Errorf("%d nodes are Ready", len(nodes))
		}
		return err
	}
}
