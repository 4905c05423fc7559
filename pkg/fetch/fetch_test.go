package fetch_test

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/builder/builder/hack/mirror"
	"github.com/builder/builder/pkg/cache"
	"github.com/builder/builder/pkg/config"
	"github.com/builder/builder/pkg/fetch"
	"github.com/builder/builder/pkg/imageref"
	"github.com/builder/builder/pkg/lockfile"
	"github.com/builder/builder/pkg/progress"
	"github.com/builder/builder/pkg/release"
)

const fileURL = "https://dl.k8s.io/tool"

var (
	layer = mirror.Layer(mirror.File("app", strings.Repeat("content ", 1000)))
	index = mirror.Index(mirror.Image("arm64", nil, mirror.Layer(mirror.File("arm", ""))), mirror.Image("amd64", nil, layer))
	wants = lockfile.Wants{Images: []imageref.Ref{mirror.SampleApp}, Downloads: []release.Download{{Name: "tool", URL: fileURL}}}
)

type rig struct {
	*mirror.Mirror
	t        *testing.T
	cacheDir string
	config   string
	log      bytes.Buffer
}

func newRig(t *testing.T) *rig {
	t.Helper()
	t.Setenv("HOME", t.TempDir())
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	r := &rig{Mirror: mirror.Must(mirror.Start()), t: t, cacheDir: t.TempDir()}
	t.Cleanup(r.Stop)
	mirror.Must(0, r.Push(mirror.SampleApp, index))
	r.AddFile(fileURL, []byte(strings.Repeat("tool ", 1000)))
	r.config = r.Config()
	return r
}

func (r *rig) cache() *cache.Cache { return mirror.Must(cache.New(r.cacheDir)) }

func (r *rig) fetcher() *fetch.Fetcher {
	c := mirror.Must(config.Parse(".", []byte("apiVersion: v1\nmetadata: {name: a}\nbaseDomain: b\nserver: {url: \"https://c\"}\n"+r.config)))
	return mirror.Must(fetch.New(c, r.cache(), progress.New(&r.log)))
}

// pull is one run of builder. Whatever it pulled must then be whole offline.
func (r *rig) pull(wants lockfile.Wants) error {
	fetcher := r.fetcher()
	pins, err := fetcher.Resolve(r.t.Context(), wants)
	if err != nil {
		return err
	}
	if err := fetcher.Pull(r.t.Context(), "amd64", pins); err != nil {
		return err
	}
	return fetch.Offline(r.cache()).Pull(r.t.Context(), "amd64", pins)
}

func TestFaultyUpstream(t *testing.T) {
	answer := func(status int, retryAfter string) func(http.ResponseWriter, []byte) {
		return func(w http.ResponseWriter, _ []byte) {
			w.Header().Set("Retry-After", retryAfter)
			w.WriteHeader(status)
		}
	}
	faults := map[string]func(w http.ResponseWriter, right []byte){
		"cut off": func(w http.ResponseWriter, right []byte) {
			_, _ = w.Write(right[:len(right)/2])
			_ = http.NewResponseController(w).Flush()
			panic(http.ErrAbortHandler)
		},
		"wrong bytes":     func(w http.ResponseWriter, right []byte) { _, _ = w.Write(bytes.ToUpper(right)[:len(right)-1]) },
		"too many":        answer(http.StatusTooManyRequests, "0"),
		"gateway failure": answer(http.StatusBadGateway, "0"),
	}
	for name, fault := range faults {
		for _, victim := range []string{mirror.Must(layer.Digest()).String(), "/tool"} {
			t.Run(name+" "+victim[:5], func(t *testing.T) {
				r := newRig(t)
				var faultsLeft atomic.Int32
				r.Intercept(func(w http.ResponseWriter, request *http.Request, next http.Handler) {
					if !strings.HasSuffix(request.URL.Path, victim) || faultsLeft.Add(-1) < 0 {
						next.ServeHTTP(w, request)
						return
					}
					right := httptest.NewRecorder()
					next.ServeHTTP(right, request)
					fault(w, right.Body.Bytes())
				})
				faultsLeft.Store(100)
				if err := r.pull(wants); !errors.As(err, new(*fetch.Error)) || !strings.Contains(err.Error(), r.Address) {
					t.Errorf("a lasting fault gave %v, which should name the host", err)
				}
				faultsLeft.Store(1)
				if err := r.pull(wants); err != nil {
					t.Errorf("a passing fault gave %v", err)
				}
			})
		}
	}
}

func TestRetryAfterIsHonouredWithinABound(t *testing.T) {
	for retryAfter, succeeds := range map[string]bool{"1": true, "3600": false} {
		r := newRig(t)
		var limited atomic.Bool
		r.Intercept(func(w http.ResponseWriter, request *http.Request, next http.Handler) {
			if !strings.Contains(request.URL.Path, "/manifests/") || limited.Swap(true) {
				next.ServeHTTP(w, request)
				return
			}
			w.Header().Set("Retry-After", retryAfter)
			w.WriteHeader(http.StatusTooManyRequests)
		})
		if err := r.pull(wants); (err == nil) != succeeds || strings.Contains(r.log.String(), "trying again in 1s") != succeeds {
			t.Errorf("Retry-After %s gave %v and %s", retryAfter, err, &r.log)
		}
	}
}

func TestDamagedBlobAloneIsFetchedAgain(t *testing.T) {
	r := newRig(t)
	mirror.Must(0, r.pull(wants))
	digest := mirror.Must(layer.Digest())
	blob := mirror.Must(os.ReadFile(r.cache().BlobPath(digest)))
	blob[20]++
	mirror.Must(0, os.WriteFile(r.cache().BlobPath(digest), blob, 0o644))
	r.TakeRequests()
	mirror.Must(0, r.pull(wants))
	if requests := strings.Join(r.TakeRequests(), "\n"); strings.Count(requests, "/blobs/") != 1 || !strings.Contains(requests, digest.Hex) {
		t.Error(requests)
	}
}

func TestTagWithDigestKeepsTheIndex(t *testing.T) {
	r := newRig(t)
	digest := mirror.Must(index.Digest())
	ref := mirror.Must(imageref.Parse("registry.example/app:another@" + digest.String()))
	mirror.Must(0, r.pull(lockfile.Wants{Images: []imageref.Ref{ref}}))
	image := mirror.Must(r.cache().Image(digest, "amd64"))
	if !bytes.Equal(image.Documents[0].Raw, mirror.Must(index.RawManifest())) || len(image.Documents) != 3 || image.Layers[0].Digest != mirror.Must(layer.Digest()) {
		t.Errorf("got %+v", image)
	}
}

func TestLongestWholePrefixWins(t *testing.T) {
	r := newRig(t)
	r.config = "mirrors:\n- {source: other.example, mirror: " + r.Address + "/wrong}\n" +
		"- {source: other.example/team/ap, mirror: " + r.Address + "/wrong}\n" +
		"- {source: other.example/team, mirror: \"http://" + r.Address + "/registry.example/\"}\n"
	if err := r.pull(lockfile.Wants{Images: []imageref.Ref{"other.example/team/app:v1"}}); err != nil {
		t.Error(err)
	}
}

func TestCredentials(t *testing.T) {
	auths := func(host string) string { return `{"auths": {"` + host + `": {"auth": "dXNlcjpodW50ZXIy"}}}` }
	for name, test := range map[string]struct {
		setUp    func(*rig)
		succeeds bool
	}{
		"pullSecret": {func(r *rig) { r.config += "pullSecret: '" + auths(r.Address) + "'" }, true},
		"docker login": {func(r *rig) {
			mirror.Must(0, os.WriteFile(os.Getenv("DOCKER_CONFIG")+"/config.json", []byte(auths(r.Address)), 0o600))
		}, true},
		"upstream's password stays away from a mirror": {func(r *rig) { r.config += "pullSecret: '" + auths("registry.example") + "'" }, false},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			test.setUp(r)
			r.Intercept(func(w http.ResponseWriter, request *http.Request, next http.Handler) {
				if _, password, _ := request.BasicAuth(); password == "hunter2" {
					next.ServeHTTP(w, request)
					return
				}
				w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
				w.WriteHeader(http.StatusUnauthorized)
			})
			err := r.pull(lockfile.Wants{Images: wants.Images})
			if (err == nil) != test.succeeds || err != nil && !strings.Contains(err.Error(), "docker login") {
				t.Error(err)
			}
		})
	}
}

func TestAPageIsNoChecksum(t *testing.T) {
	r := newRig(t)
	r.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		_, _ = io.WriteString(w, "<html>Log in</html>")
	})
	if err := r.pull(lockfile.Wants{Downloads: wants.Downloads}); err == nil || !strings.Contains(err.Error(), "not a SHA-256 checksum") {
		t.Error(err)
	}
}

func TestMirrorMayKeepItsBlobsAtAPrivateAddress(t *testing.T) {
	r := newRig(t)
	storage := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.Header.Get("Authorization") != "" {
			t.Error("the password went to the storage")
		}
		request.URL.RawQuery = "stored"
		r.ServeHTTP(w, request)
	}))
	defer storage.Close()
	host := strings.Replace(r.Address, "127.0.0.1", "localhost", 1)
	r.config = strings.ReplaceAll(r.config, r.Address, host) + `pullSecret: '{"auths": {"` + host + `": {"auth": "dTpw"}}}'`
	r.Intercept(func(w http.ResponseWriter, request *http.Request, next http.Handler) {
		if strings.Contains(request.URL.Path, "/blobs/") && request.URL.RawQuery == "" {
			http.Redirect(w, request, storage.URL+request.URL.Path, http.StatusTemporaryRedirect)
		} else {
			next.ServeHTTP(w, request)
		}
	})
	if err := r.pull(wants); err != nil {
		t.Error(err)
	}
}

func TestAHostIsAskedForTheChecksumFirstAndOnce(t *testing.T) {
	const want = "GET /files/dl.k8s.io/tool.sha256; GET /files/dl.k8s.io/tool"
	for _, locked := range []bool{false, true} {
		r := newRig(t)
		r.TakeRequests()
		fetcher := r.fetcher()
		pins := mirror.Must(fetcher.Resolve(t.Context(), lockfile.Wants{Downloads: wants.Downloads}))
		if locked {
			r.TakeRequests()
			fetcher = r.fetcher()
		}
		mirror.Must(0, fetcher.Pull(t.Context(), "amd64", pins))
		if got := strings.Join(r.TakeRequests(), "; "); got != want {
			t.Errorf("with locked %v, got %s", locked, got)
		}
	}
}

func TestDamagedCacheIndexPinsNothing(t *testing.T) {
	r := newRig(t)
	damaged := `{"version": 1, "images": {"registry.example/theirs:v1": "` + mirror.Must(index.Digest()).String() + `"}, "files": 7}`
	mirror.Must(0, os.WriteFile(r.cacheDir+"/builder-cache.json", []byte(damaged), 0o644))
	if pins, err := fetch.Offline(r.cache()).Resolve(t.Context(), wants); err == nil || len(pins.Images) > 0 {
		t.Errorf("got %v, %v", pins, err)
	}
}
