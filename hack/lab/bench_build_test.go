//go:build lab

package lab

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/builder/builder/hack/mirror"
	"github.com/builder/builder/pkg/assetdir"
	"github.com/builder/builder/pkg/release"
)

// fullCache gives dir this input's config, lock and downloads, and nothing built from them.
func (b bench) fullCache(dir string) *cluster {
	c := &cluster{t: b.t, dir: assetdir.Dir(dir)}
	run(b.t, exec.Command("sh", "-c", `cd "$0" && cp --parents -al install-config.yaml builder.lock.json secrets cache/blobs "$1"`, string(b.dir), dir))
	return c
}

func (b bench) buildNodeImage() {
	var archives, programs []string
	for _, layer := range b.layers("control-plane") {
		archives = append(archives, b.cache().BlobPath(layer.Digest))
	}
	for name, path := range b.programs() {
		if name == release.CNIPlugins {
			archives = append(archives, path)
		} else {
			programs = append(programs, path)
		}
	}
	write(b.t, b.dir.Path("archives.txt"), strings.Join(archives, "\n"))
	times := medians(b.rounds, func() float64 {
		return b.scratch(func(dir string) float64 {
			return b.seconds(b.fullCache(dir).builder("create", "ignition-configs", "--offline", "--pool", "control-plane"))
		})
	}, func() float64 {
		return b.scratch(func(dir string) float64 {
			return b.seconds(exec.Command("bash", append([]string{"-c", peerFile("mkimage.sh"), "mkimage", dir, b.dir.Path("archives.txt")}, programs...)...))
		})
	})
	timeRow("Node image from a full cache", times[0], times[1], 2)
}

func (b bench) createConfigs() {
	c := b.fullCache(b.t.TempDir())
	run(b.t, exec.Command("sh", "-c", `cd "$0" && cp --parents -al node-images state/build.json "$1"`, string(b.dir), string(c.dir)))
	lock := regexp.MustCompile(`"caFingerprint".*`).ReplaceAllString(string(mirror.Must(os.ReadFile(b.dir.Path(assetdir.Lock)))), "")
	create := func() float64 { return b.seconds(c.builder("create", "ignition-configs")) }
	times := medians(21, func() float64 {
		for _, name := range []string{assetdir.Lock, "secrets", "auth", "configs", "control-plane.ign", "compute.ign", "master.ign", "worker.ign"} {
			check(b.t, os.RemoveAll(c.dir.Path(name)))
		}
		write(b.t, c.dir.Path(assetdir.Lock), lock)
		return create()
	}, create, func() float64 {
		return b.scratch(func(dir string) float64 {
			return b.seconds(exec.Command(part("kubernetes", "bin/kubeadm"), "init", "phase", "certs", "all",
				"--cert-dir", dir, "--apiserver-advertise-address", gateway, "--kubernetes-version", kubernetesVersion))
		})
	})
	timeRow("New secrets and all configs", times[0], times[2], 10)
	timeRow("`create` with nothing stale", times[1], times[2], 20)
}

// memory is that of building both pools from nothing, and of the server after the other rows.
func (b bench) memory() {
	const limit = 256
	report := func(work string, kibibytes float64) {
		fmt.Printf("| %s | %.0f MiB | | | %d MiB | %s |\n", work, kibibytes/1024, limit, verdictOf(kibibytes/1024 < limit))
	}
	check(b.t, upstream().Resume())
	defer upstream().Stop()
	report("Peak memory of `create`", b.scratch(func(dir string) (peak float64) {
		c := &cluster{t: b.t, dir: assetdir.Dir(dir)}
		run(b.t, exec.Command("cp", b.dir.Path(assetdir.InstallConfig), dir))
		// Our own child would start from our peak.
		run(b.t, exec.Command("time", append([]string{"-f", "%M", "-o", filepath.Join(dir, "peak")}, c.builder("create", "ignition-configs").Args...)...))
		mirror.Must(fmt.Sscan(string(mirror.Must(os.ReadFile(filepath.Join(dir, "peak")))), &peak))
		return peak
	}))
	report("Peak memory of `serve`", number(`VmHWM:\s*(\d+)`, string(mirror.Must(os.ReadFile(fmt.Sprintf("/proc/%d/status", b.server.Process.Pid))))))
}
