package server_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"github.com/builder/builder/hack/fixture"
	"github.com/builder/builder/hack/mirror"
	"github.com/builder/builder/pkg/assetdir"
	"github.com/builder/builder/pkg/hosts"
	"github.com/builder/builder/pkg/lockfile"
	"github.com/builder/builder/pkg/secrets"
	"github.com/builder/builder/pkg/server"
)

type running struct {
	fixture.Site
	t       *testing.T
	secrets *secrets.Secrets
	url     string
	client  *http.Client
}

func build(t *testing.T, config string) running {
	t.Helper()
	site := fixture.New(t)
	site.Build(config)
	return serve(t, site)
}

// serve also checks that no token reaches the log.
func serve(t *testing.T, site fixture.Site) running {
	t.Helper()
	log := mirror.Must(os.Create(filepath.Join(t.TempDir(), "log")))
	s := mirror.Must(server.New(site.Dir, site.Cache(), log, time.Now))
	listener := mirror.Must(s.Listen("127.0.0.1:0"))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(site.Read(assetdir.ServerCA)))
	r := running{site, t, mirror.Must(secrets.Load(site.Dir)), listener.LocalURL, &http.Client{
		// The certificate must hold for server.url, not only for this machine.
		Transport:     &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, ServerName: "192.0.2.1"}},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan error)
	go func() { stopped <- s.Serve(ctx, listener) }()
	t.Cleanup(func() {
		r.client.CloseIdleConnections()
		stop()
		site.Check(<-stopped)
		site.Check(log.Close())
		if text := site.Read(log.Name()); strings.Contains(text, r.token("compute")) || strings.Contains(text, r.token("control-plane")) {
			t.Errorf("a token is in the log:\n%s", text)
		}
	})
	return r
}

func (r running) token(pool string) string { return r.secrets.PoolToken(pool) }

// ask sends "METHOD PATH [FORM]" with a pool's token, and headers as name and value.
func (r running) ask(pool, line string, headers ...string) (status int, body string) {
	words := append(strings.Fields(line), "")
	request := mirror.Must(http.NewRequest(words[0], r.url+words[1], strings.NewReader(words[2])))
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if pool != "" {
		request.Header.Set("Authorization", "Bearer "+r.token(pool))
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := r.client.Do(request)
	r.Check(err)
	defer response.Body.Close()
	return response.StatusCode, string(mirror.Must(io.ReadAll(response.Body)))
}

func (r running) expect(status int, text, pool, line string, headers ...string) {
	r.t.Helper()
	if got, body := r.ask(pool, line, headers...); got != status || !strings.Contains(body, text) {
		r.t.Errorf("%s as %q: got %d %.200q, want %d %.200q", line, pool, got, body, status, text)
	}
}

func TestRoutes(t *testing.T) {
	r := build(t, "compute: [{name: small}, {name: big}]")
	controlPlane, small := r.Read(assetdir.Config("control-plane")), r.Read(assetdir.Config("small"))
	accept := func(version string) []string {
		return []string{"Accept", "application/vnd.coreos.ignition+json;version=" + version + ", */*;q=0.1"}
	}
	r.expect(200, controlPlane, "control-plane", "GET /config/control-plane", accept("3.4.0")...)
	r.expect(200, controlPlane, "control-plane", "GET /config/master", accept("3.6.0")...)
	for _, route := range []string{"small", "compute", "worker"} {
		r.expect(200, small, "small", "GET /config/"+route)
	}
	r.expect(200, "", "big", "HEAD /config/big")
	r.expect(400, "cannot read spec 3.4.0", "big", "GET /config/big", accept("3.3.0")...)
	r.expect(400, "cannot read spec", "big", "GET /config/big", accept("2.2.0")...)
	r.expect(403, "of big only", "big", "GET /config/master")
	r.expect(403, "", "control-plane", "GET /config/big")
	r.expect(404, "", "big", "GET /config/"+r.token("compute"))
	r.expect(405, "", "big", "POST /config/big")
	for _, line := range []string{"GET /config/master", "GET /config/absent", "GET /v2/", "GET /node-images/a", "POST /progress", "POST /founding-grant"} {
		r.expect(401, "", "", line)
		r.expect(401, "", "no-such-pool", line)
	}
	r.expect(200, "ok", "", "GET /healthz")
	r.expect(200, `builder_requests_total{code="403",route="GET /config/{pool}"} 2`, "", "GET /metrics")

	download := mirror.Must(filepath.Glob(r.Dir.Path(assetdir.NodeImageDownload("*"))))[0]
	r.expect(206, r.Read(download)[100:], "big", "GET /node-images/"+filepath.Base(download), "Range", "bytes=100-")
	r.expect(404, "", "big", "GET /node-images/..%2Fsecrets%2Fcluster.json")
	r.expect(404, "", "big", "GET /node-images/"+strings.Repeat("0", 64)+".img")
}

func TestRebuildNeedsNoRestart(t *testing.T) {
	r := build(t, "")
	r.expect(200, "docker-flatcar", "compute", "GET /config/compute")
	const next = "os: {name: fcos}\ncompute: [{name: compute}, {name: new}]"
	r.Configure(next)
	r.expect(503, "not built yet", "new", "GET /config/new")
	r.Build(next)
	r.expect(200, "zincati", "new", "GET /config/new")
	r.expect(200, "zincati", "compute", "GET /config/compute")
	r.Configure("half an edit: [")
	r.expect(200, "zincati", "new", "GET /config/new")
}

func TestOneGrantAcrossServersAndRestarts(t *testing.T) {
	r := build(t, "controlPlane: {replicas: 3}")
	r.expect(403, "", "compute", "POST /founding-grant id=a&name=a")
	r.expect(400, "", "control-plane", "POST /founding-grant name=a")
	servers := []running{r, serve(t, r.Site)}
	var grants, winner atomic.Int32
	var group sync.WaitGroup
	for i := range int32(20) {
		group.Go(func() {
			if status, _ := servers[i%2].ask("control-plane", fmt.Sprintf("POST /founding-grant id=%d&name=cp", i)); status == http.StatusOK {
				grants.Add(1)
				winner.Store(i)
			}
		})
	}
	if group.Wait(); grants.Load() != 1 {
		t.Fatalf("%d machines got the grant", grants.Load())
	}
	restarted, founder := serve(t, r.Site), fmt.Sprintf("id=%d&name=cp", winner.Load())
	restarted.expect(200, "granted", "control-plane", "POST /founding-grant "+founder)
	restarted.expect(409, "is founding", "control-plane", "POST /founding-grant id=reinstalled&name=cp")
	restarted.expect(204, "", "control-plane", "POST /progress stage=joined&"+founder)
	restarted.expect(409, "founded already", "control-plane", "POST /founding-grant "+founder)
}

func TestControlPlaneConfigClosesOnceAllHaveJoined(t *testing.T) {
	r := build(t, "controlPlane: {replicas: 2}")
	r.expect(204, "", "control-plane", "POST /progress id=1&name=a&stage=joined")
	r.expect(204, "", "control-plane", "POST /progress id=1&name=a&stage=joined")
	r.expect(204, "", "compute", "POST /progress id=2&name=b&stage=joined&detail=%1B[2J"+r.token("compute"))
	if text := r.Read(assetdir.ClusterState); !strings.Contains(text, `" [2J[token]"`) {
		t.Errorf("a node's words were not made safe:\n%s", text)
	}
	r.expect(200, "", "control-plane", "GET /config/master")
	r.expect(204, "", "control-plane", "POST /progress id=3&name=b&stage=joined")
	r.expect(403, "closed", "control-plane", "GET /config/master")
	// Whoever reads the token from user-data cannot open it again.
	r.expect(204, "", "control-plane", "POST /progress id=4&name=b&stage=failed")
	r.expect(403, "closed", "control-plane", "GET /config/control-plane")
	r.expect(200, "", "compute", "GET /config/compute")
	r.Configure("controlPlane: {replicas: 3}")
	r.expect(200, "", "control-plane", "GET /config/master")
}

func TestResetMakesRoomButNoSecondCluster(t *testing.T) {
	r := build(t, "")
	reset := func() bool { return mirror.Must(hosts.Reset(t.Context(), r.Dir, "a", time.Now())) }
	r.expect(200, "granted", "control-plane", "POST /founding-grant id=1&name=a")
	r.expect(409, "builder hosts reset a", "control-plane", "POST /founding-grant id=2&name=a")
	if !reset() {
		t.Error("a cluster that was never founded cannot be founded by the reinstall")
	}
	r.expect(200, "granted", "control-plane", "POST /founding-grant id=2&name=a")
	r.expect(204, "", "control-plane", "POST /progress id=2&name=a&stage=joined&address=192.0.2.10")
	r.expect(403, "hosts reset", "control-plane", "GET /config/master")
	if reset() {
		t.Error("the only control plane is told that it can rejoin")
	}
	r.expect(200, "", "control-plane", "GET /config/master")
	r.expect(409, "founded already", "control-plane", "POST /founding-grant id=3&name=a")
	r.expect(204, "", "control-plane", "POST /progress id=3&name=a&stage=joined")
	r.expect(403, "closed", "control-plane", "GET /config/master")
}

func TestSpecRisesOnlyWhereAnOverlayNeedsIt(t *testing.T) {
	site := fixture.New(t)
	site.Write("plain.bu", "{variant: fcos, version: 1.6.0, storage: {directories: [{path: /var/a}]}}")
	site.Write("cex.bu", "{variant: fcos, version: 1.6.0, storage: {luks: [{name: data, device: /dev/dasdb, cex: {enabled: true}}]}}")
	site.Build("os: {name: fcos}\ncompute: [{name: plain, butane: [plain.bu]}, {name: cex, butane: [cex.bu]}]")
	r, reads34 := serve(t, site), "application/vnd.coreos.ignition+json;version=3.4.0"
	r.expect(200, `"version":"3.4.0"`, "plain", "GET /config/plain", "Accept", reads34)
	r.expect(400, "cannot read spec 3.5.0", "cex", "GET /config/cex", "Accept", reads34)
	r.expect(200, `"version":"3.5.0"`, "cex", "GET /config/cex")
}

func TestRegistryHasThisClustersImagesAlone(t *testing.T) {
	r := build(t, "images: ["+string(mirror.SampleApp)+"]")
	locked := mirror.Must(lockfile.Load(r.Dir)).Images[mirror.SampleApp]
	options := []remote.Option{remote.WithTransport(r.client.Transport), remote.WithAuth(&authn.Basic{Username: "any", Password: r.token("compute")})}
	for _, path := range []string{"/app:v1", "/registry.example/app:v1", "/app@" + locked.String()} {
		found, err := remote.Get(mirror.Must(name.ParseReference(strings.TrimPrefix(r.url, "https://")+path)), options...)
		r.Check(err)
		if r.Check(validate.Image(mirror.Must(found.Image()))); found.Digest != locked {
			t.Errorf("%s is %s, and upstream's is %s", path, found.Digest, locked)
		}
	}
	blob := mirror.Must(r.Cache().Image(locked, "amd64")).Layers[1].Digest.String()
	r.expect(200, "schemaVersion", "compute", "GET /v2/app/manifests/v1?ns=registry.example")
	r.expect(200, `"tags":["v1"]`, "compute", "GET /v2/app/tags/list")
	r.expect(404, "NAME_UNKNOWN", "compute", "GET /v2/app/manifests/v1?ns=docker.io")
	r.expect(404, "MANIFEST_UNKNOWN", "compute", "GET /v2/app/manifests/v2")
	r.expect(404, "BLOB_UNKNOWN", "compute", "GET /v2/pause/blobs/"+blob)
	r.expect(405, "", "compute", "PUT /v2/app/manifests/v1")
	r.expect(200, "", "compute", "GET /v2/app/blobs/"+blob)
	r.Build("")
	r.expect(404, "NAME_UNKNOWN", "compute", "GET /v2/app/blobs/"+blob)
}
