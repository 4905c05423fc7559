//go:build lab

package lab

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"

	"github.com/builder/builder/hack/mirror"
	"github.com/builder/builder/pkg/assetdir"
)

const (
	nginxConfig = `daemon off; user root; worker_processes auto; pid %[1]s/nginx.pid; error_log stderr;
events {}
http {
  access_log off; sendfile on; keepalive_requests 1000000;
  ssl_protocols TLSv1.3; ssl_conf_command Ciphersuites TLS_AES_128_GCM_SHA256;
  server { listen %[2]s:8443 ssl; ssl_certificate %[1]s/tls.crt; ssl_certificate_key %[1]s/tls.key; root %[3]s; }
}`
	distributionConfig = `{version: 0.1, log: {level: error, accesslog: {disabled: true}},
 storage: {filesystem: {rootdirectory: %[1]s/registry}, cache: {blobdescriptor: inmemory}},
 http: {addr: "%[2]s:5443", tls: {certificate: %[1]s/tls.crt, key: %[1]s/tls.key}}}`
)

func (b bench) serve() {
	dir := b.t.TempDir()
	b.writeCertificate(dir, gateway)
	write(b.t, dir+"/nginx.conf", fmt.Sprintf(nginxConfig, dir, gateway, b.dir))
	write(b.t, dir+"/registry.yaml", fmt.Sprintf(distributionConfig, dir, gateway))
	for _, peer := range []*exec.Cmd{exec.Command("nginx", "-e", "stderr", "-c", dir+"/nginx.conf"), exec.Command("docker-registry", "serve", dir+"/registry.yaml")} {
		check(b.t, peer.Start())
		defer func() { _, _ = peer.Process.Signal(os.Interrupt), peer.Wait() }()
	}
	const ours, nginx, distribution = "https://" + gateway + ":22623/", "https://" + gateway + ":8443/", "https://" + gateway + ":5443/"
	const repository = "registry.k8s.io/kube-apiserver"
	check(b.t, upstream().Resume())
	eventually(b.t, "distribution has the image", func() error {
		_, err := try(b.trusting(exec.Command(part("pullers", "bin/crane"), "copy",
			upstream().Address+"/"+repository+":"+kubernetesVersion, gateway+":5443/"+repository+":"+kubernetesVersion)))
		return err
	})
	upstream().Stop()

	requests := func(work string, target float64, ours, peer string) {
		rates := medians(3, b.wrk(32, `Requests/sec:\s*(\S+)`, ours), b.wrk(32, `Requests/sec:\s*(\S+)`, peer))
		row(work, fmt.Sprintf("%.0f/s", rates[0]), fmt.Sprintf("%.0f/s", rates[1]), rates[0]/rates[1], target)
	}
	requests("Config requests", 0.6, ours+"config/control-plane", nginx+assetdir.Config("control-plane"))
	manifest := "v2/" + repository + "/manifests/" + kubernetesVersion
	requests("Manifest requests", 10, ours+manifest, distribution+manifest)

	bytes := func(work, ours, peer string) {
		rates := medians(3, b.wrk(4, `Transfer/sec:\s*(\S+)B`, ours), b.wrk(4, `Transfer/sec:\s*(\S+)B`, peer))
		row(work, fmt.Sprintf("%.0f MB/s", rates[0]/1e6), fmt.Sprintf("%.0f MB/s", rates[1]/1e6), rates[0]/rates[1], 0.9)
	}
	download := assetdir.NodeImageDownload(b.nodeImage("control-plane").SHA256)
	bytes("Node image bytes", ours+download, nginx+download)
	blob := b.images("control-plane")[repository+":"+kubernetesVersion].Layers[1].Digest
	bytes("Blob bytes", ours+"v2/"+repository+"/blobs/"+blob.String(), nginx+strings.TrimPrefix(b.cache().BlobPath(blob), string(b.dir)+"/"))
}

// wrk gives the figure that pattern finds in its report.
func (b bench) wrk(connections int, pattern, url string) func() float64 {
	token := strings.TrimSpace(string(mirror.Must(os.ReadFile(b.dir.Path(assetdir.Token("control-plane"))))))
	return func() float64 {
		report := run(b.t, exec.Command("wrk", "--threads", "1", "--connections", strconv.Itoa(connections), "--duration", "3s", "--timeout", "1m",
			"--header", "Authorization: Bearer "+token, "--header", "Accept: application/vnd.oci.image.index.v1+json", url))
		if strings.Contains(report, "Non-2xx") || strings.Contains(report, "Socket errors") {
			b.t.Fatal(report)
		}
		return number(pattern, report)
	}
}

// number reads what pattern captures, which may end in a binary K, M or G.
func number(pattern, text string) float64 {
	found := regexp.MustCompile(pattern).FindStringSubmatch(text)[1]
	unit := 1 << (10 * (1 + strings.IndexByte("KMG", found[len(found)-1])))
	return mirror.Must(strconv.ParseFloat(strings.TrimRight(found, "KMG"), 64)) * float64(unit)
}
