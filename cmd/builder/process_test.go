package main

import (
	"bufio"
	"context"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/builder/builder/hack/fixture"
	"github.com/builder/builder/pkg/assetdir"
)

type site struct {
	fixture.Site
	t *testing.T
}

func newSite(t *testing.T) site { return site{fixture.New(t), t}.sibling() }

// sibling is another cluster on the same mirror and cache.
func (s site) sibling() site {
	s.Dir = assetdir.Dir(filepath.Join(s.t.TempDir(), "it's a site"))
	s.Check(os.Mkdir(string(s.Dir), 0o755))
	s.Configure("")
	return s
}

func (s site) builder(ctx context.Context, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, "builder", append(args, "--dir", string(s.Dir), "--cache-dir", s.CacheDir)...)
}

func (s site) create() string {
	s.t.Helper()
	output, err := s.builder(s.t.Context(), "create", "ignition-configs").CombinedOutput()
	if err != nil {
		s.t.Errorf("create: %v\n%s", err, output)
	}
	return string(output)
}

func TestBuildersAtOnceFetchEachBlobOnce(t *testing.T) {
	first := newSite(t)
	second := first.sibling()
	outputs := make(chan string)
	for _, s := range []site{first, first, second} {
		go func() { outputs <- s.create() }()
	}
	if all := <-outputs + <-outputs + <-outputs; strings.Count(all, "made secrets/") != 2 {
		t.Errorf("two directories should each make secrets once:\n%s", all)
	}
	blobs := map[string]int{}
	for _, request := range first.Upstream.TakeRequests() {
		if strings.Contains(request, "/blobs/") || strings.HasSuffix(request, "/kubelet") {
			blobs[filepath.Base(request)]++
		}
	}
	for blob, count := range blobs {
		if count != 1 {
			t.Errorf("%s was fetched %d times", blob, count)
		}
	}
	// Eight configs, eight layers of their own, the shared layer and kubelet.
	if len(blobs) != 18 {
		t.Errorf("fetched %d blobs, want 18", len(blobs))
	}
}

func TestKillInMidDownloadLosesNothing(t *testing.T) {
	s := newSite(t)
	s.Check(s.builder(t.Context(), "images", "pull", "--pool", "compute").Run())
	ctx, kill := context.WithCancel(t.Context())
	s.Upstream.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if !strings.Contains(r.URL.Path, "/etcd/blobs/") {
			next.ServeHTTP(w, r)
			return
		}
		_, _ = w.Write([]byte("half"))
		_ = http.NewResponseController(w).Flush()
		kill()
		<-r.Context().Done()
	})
	if err := s.builder(ctx, "create", "ignition-configs").Run(); err == nil {
		t.Fatal("create outlived its kill")
	}
	s.Upstream.Intercept(nil)
	s.Upstream.TakeRequests()
	s.create()
	if again := s.Upstream.TakeRequests(); slices.ContainsFunc(again, func(request string) bool { return strings.Contains(request, "kube-proxy") }) {
		t.Errorf("what was fetched before the kill was fetched again: %v", again)
	}
	if output := s.create(); !strings.Contains(output, "up to date") {
		t.Errorf("the next run was not clean:\n%s", output)
	}
}

func TestServePrintsAWorkingCurlLineAndStopsCleanly(t *testing.T) {
	if _, err := exec.LookPath("curl"); err != nil {
		t.Skip("this needs curl")
	}
	s := newSite(t)
	s.create()
	server := s.builder(t.Context(), "serve", "--listen", "127.0.0.1:0")
	stderr, err := server.StderrPipe()
	s.Check(err)
	s.Check(server.Start())
	lines := bufio.NewScanner(stderr)
	for lines.Scan() && !strings.HasPrefix(lines.Text(), "  curl ") {
		t.Log(lines.Text())
	}
	curl := exec.Command("sh", "-c", lines.Text())
	curl.Env = []string{"PATH=" + os.Getenv("PATH")}
	served, err := curl.Output()
	s.Check(err)
	if string(served) != s.Read(assetdir.Config("compute")) {
		t.Errorf("%s printed %.200s", lines.Text(), served)
	}
	s.Check(server.Process.Signal(syscall.SIGTERM))
	s.Check(server.Wait())
}
