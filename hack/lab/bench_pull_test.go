//go:build lab

package lab

import (
	"fmt"
	"maps"
	"net"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/builder/builder/hack/mirror"
	"github.com/builder/builder/pkg/assetdir"
	"github.com/builder/builder/pkg/release"
	"github.com/builder/builder/pkg/secrets"
)

// writeCertificate leaves tls.crt and tls.key in dir.
func (b bench) writeCertificate(dir, host string) {
	pair := mirror.Must(mirror.Must(secrets.Load(b.dir)).ServerCA.NewServer([]string{host}, time.Now()))
	write(b.t, dir+"/tls.crt", pair.Public)
	write(b.t, dir+"/tls.key", pair.Private)
}

// trusting has a Go program trust that certificate.
func (b bench) trusting(command *exec.Cmd) *exec.Cmd {
	command.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + string(b.dir), "SSL_CERT_FILE=" + b.dir.Path(assetdir.ServerCA)}
	return command
}

func (b bench) pull() {
	b.comparePulls("Cold pull, 30 ms round trip", 30*time.Millisecond, "", 2)
	b.comparePulls("Cold pull, "+b.narrowRate+"/s", 0, b.narrowRate, 1)
}

func (b bench) comparePulls(work string, roundTrip time.Duration, rate string, target float64) {
	defer openLongLink(b.t, roundTrip, rate)()
	certificates := b.t.TempDir()
	b.writeCertificate(certificates, nearAddress)
	server, listener := &http.Server{Handler: upstream()}, mirror.Must(net.Listen("tcp", nearAddress+":443"))
	go func() { _ = server.ServeTLS(listener, certificates+"/tls.crt", certificates+"/tls.key") }()
	defer func() { check(b.t, server.Close()) }()

	// The peers fetch no programs, so builder's are a few bytes each.
	for _, download := range release.For(kubernetesVersion).Downloads("amd64") {
		upstream().AddFile(strings.Replace(download.URL, "https://", "https://tiny/", 1), []byte(download.Name))
	}
	config := strings.NewReplacer("http://"+upstream().Address+"/files", "https://"+nearAddress+"/files/tiny", upstream().Address, nearAddress).
		Replace(string(mirror.Must(os.ReadFile(b.dir.Path(assetdir.InstallConfig)))))
	var refs []string
	for _, ref := range slices.Sorted(maps.Keys(b.images("control-plane"))) {
		refs = append(refs, nearAddress+"/"+string(ref))
	}
	fromAfar := func(script, program string) func() float64 {
		return func() float64 {
			return b.scratch(func(dir string) float64 {
				write(b.t, dir+"/"+assetdir.InstallConfig, config)
				command := b.trusting(exec.Command("nsenter", append([]string{"--net=/run/netns/" + farNamespace, "sh", "-ec", script, program}, refs...)...))
				command.Dir = dir
				return b.seconds(command)
			})
		}
	}
	times := medians(b.rounds,
		fromAfar(`"$0" images pull --cache-dir cache`, *builderPath),
		fromAfar(`"$0" pull --format oci --platform linux/amd64 "$@" layout`, part("pullers", "bin/crane")),
		fromAfar(`for ref; do "$0" --insecure-policy copy --quiet "docker://$ref" "oci:layout:${ref##*/}"; done`, part("pullers", "bin/skopeo")))
	fastest := min(times[1], times[2])
	row(work, fmt.Sprintf("%.3g s", times[0]), fmt.Sprintf("crane %.3g s, skopeo %.3g s", times[1], times[2]), fastest/times[0], target)
}
