//go:build lab

package lab

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/builder/builder/hack/mirror"
	"github.com/builder/builder/pkg/imageref"
)

var rows = flag.String("rows", "", "a pattern for the benchmark's groups of rows")

// bench is one input, built and served. docs/performance.md has the method.
type bench struct {
	*cluster
	rounds int
	// extraImages are those of registry.example.
	extraImages int
	// narrowRate, in tc's terms, makes bandwidth the limit of a pull.
	narrowRate string
}

func BenchmarkSmall(b *testing.B) { bench{rounds: 3, narrowRate: "200mbit"}.run(b, nil) }

func BenchmarkLarge(b *testing.B) {
	images := map[imageref.Ref]v1.Image{}
	for _, path := range mirror.Must(filepath.Glob(part("layers", "*.tgz"))) {
		ref := imageref.Ref("registry.example/" + strings.TrimSuffix(filepath.Base(path), ".tgz") + ":v1")
		images[ref] = mirror.Image("amd64", nil, userland(), mirror.PackedLayer(mirror.Must(os.ReadFile(path))))
	}
	publish(images)
	bench{rounds: 1, narrowRate: "1gbit"}.run(b, slices.Sorted(maps.Keys(images)))
}

func (b bench) run(t *testing.B, images []imageref.Ref) {
	b.extraImages = len(images) + 1
	patience = time.Duration(90+10*len(images)) * time.Second
	b.cluster = newCluster(t, shape{os: "flatcar", controlPlanes: 1, compute: 1, images: append(images, flannelPlugin)})
	fmt.Printf("\n%s: %s\n\n| Work | builder | Peer | Ratio | Target | |\n|---|---|---|---|---|---|\n", t.Name(), b.describeInput())
	for _, group := range []struct {
		name    string
		measure func()
	}{
		{"disk", b.loadFromDisk}, {"download", b.loadFromServer}, {"ready", b.bootToReady}, {"pull", b.pull},
		{"image", b.buildNodeImage}, {"configs", b.createConfigs}, {"serve", b.serve}, {"memory", b.memory},
	} {
		if regexp.MustCompile(*rows).MatchString(group.name) {
			group.measure()
		}
	}
	t.ReportMetric(0, "ns/op")
}

// medians takes turns among the contenders, so that they share the machine's moods.
func medians(rounds int, contenders ...func() float64) []float64 {
	samples := make([][]float64, len(contenders))
	for range rounds {
		for i, measure := range contenders {
			syscall.Sync()
			samples[i] = append(samples[i], measure())
		}
	}
	return mediansOf(samples...)
}

func mediansOf(samples ...[]float64) (middles []float64) {
	for _, values := range samples {
		middles = append(middles, slices.Sorted(slices.Values(values))[len(values)/2])
	}
	return middles
}

func (b bench) seconds(command *exec.Cmd) float64 {
	start := time.Now()
	run(b.t, command)
	return time.Since(start).Seconds()
}

// scratch calls use with a folder that is gone when it returns.
func (b bench) scratch(use func(dir string) float64) float64 {
	dir := b.t.TempDir()
	defer b.remove(dir)
	return use(dir)
}

// remove deletes many files at once, as a disk may take its time over each.
func (b bench) remove(dir string) {
	run(b.t, exec.Command("sh", "-c", `find "$0" -type f -print0 | xargs -0 -r -P 32 -n 200 rm && rm -r "$0"`, dir))
}

// row prints a result. A target of 0 marks one that only explains another.
func row(work, ours, peer string, ratio, target float64) {
	verdict := " | "
	if target > 0 {
		verdict = fmt.Sprintf("%gx | %s", target, verdictOf(ratio >= target))
	}
	fmt.Printf("| %s | %s | %s | %.2fx | %s |\n", work, ours, peer, ratio, verdict)
}

func verdictOf(met bool) string {
	if met {
		return "met"
	}
	return "**missed**"
}

func timeRow(work string, ours, peer, target float64) {
	row(work, fmt.Sprintf("%.3g s", ours), fmt.Sprintf("%.3g s", peer), peer/ours, target)
}
