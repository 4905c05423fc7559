//go:build lab

// Package lab boots real clusters in namespaces. Run it with `make lab`.
package lab

import (
	"bytes"
	"flag"
	"fmt"
	"log"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/builder/builder/hack/mirror"
)

var (
	builderPath = flag.String("builder", "", "the builder to test")
	partsDir    = flag.String("parts", "", "the folder that parts.sh filled")
)

const (
	bridge = "lab0"
	// gateway is where the tests and `builder serve` are. It forwards nothing.
	gateway  = "192.0.2.1"
	gateway6 = "2001:db8::1"
)

func TestMain(m *testing.M) {
	flag.Parse()
	if interfaces, _ := net.Interfaces(); os.Getpid() != 1 || len(interfaces) != 1 {
		log.Fatal("the lab needs namespaces of its own; run `make lab`")
	}
	if _, err := os.Stat("/sys/fs/cgroup/memory"); err != nil {
		log.Fatal("the lab needs a host with cgroup v1")
	}
	*builderPath, *partsDir = mirror.Must(filepath.Abs(*builderPath)), mirror.Must(filepath.Abs(*partsDir))
	setUp := "mount -t tmpfs tmpfs /run && ip link set lo up && ip link add $0 address 52:54:00:00:00:01 type bridge && ip address add $1/24 dev $0 && " +
		"ip address add $2/64 dev $0 nodad && ip link set $0 up"
	if output, err := exec.Command("sh", "-c", setUp, bridge, gateway, gateway6).CombinedOutput(); err != nil {
		log.Fatalf("set up the lab's network: %v\n%s", err, output)
	}
	os.Exit(m.Run())
}

// part finds a file under the one folder of parts.sh whose name starts with name.
func part(name, file string) string {
	marks := mirror.Must(filepath.Glob(filepath.Join(*partsDir, name+"-[0-9]*.done")))
	if len(marks) != 1 {
		log.Fatalf("%s should hold one version of %s, and holds %v; remove the old ones", *partsDir, name, marks)
	}
	return filepath.Join(strings.TrimSuffix(marks[0], ".done"), file)
}

// try returns a command's standard output, or an error with both outputs.
func try(command *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil {
		return string(output), fmt.Errorf("%s: %w\n%s%s", command, err, output, &stderr)
	}
	return strings.TrimSpace(string(output)), nil
}

func run(t testing.TB, command *exec.Cmd) string {
	t.Helper()
	output, err := try(command)
	if err != nil {
		t.Fatal(err)
	}
	return output
}

// runBeside runs a server until the test ends, and shows its log if the test fails.
func runBeside(t testing.TB, server *exec.Cmd) {
	t.Helper()
	log := mirror.Must(os.Create(filepath.Join(t.TempDir(), "log")))
	server.Stdout, server.Stderr = log, log
	check(t, server.Start())
	t.Cleanup(func() {
		_ = server.Process.Kill()
		_ = server.Wait()
		if text, _ := os.ReadFile(log.Name()); log.Close() != nil || t.Failed() {
			t.Logf("%s:\n%s", filepath.Base(server.Path), text[max(0, len(text)-8000):])
		}
	})
}

func runIP(t testing.TB, commands ...string) {
	t.Helper()
	for _, arguments := range commands {
		run(t, exec.Command("ip", strings.Fields(arguments)...))
	}
}

// limitRate limits what a link sends, unless rate is empty.
func limitRate(t testing.TB, link, rate string) {
	if rate != "" {
		run(t, exec.Command("tc", "qdisc", "add", "dev", link, "root", "tbf", "rate", rate, "burst", "1mb", "latency", "50ms"))
	}
}

// patience is how long a step may take.
var patience = 90 * time.Second

func eventually(t testing.TB, what string, check func() error) {
	t.Helper()
	start := time.Now()
	for err := check(); err != nil; err = check() {
		if time.Since(start) > patience {
			t.Fatalf("gave up on %s: %v", what, err)
		}
		time.Sleep(200 * time.Millisecond)
	}
	t.Logf("%s (%.1f s)", what, time.Since(start).Seconds())
}

// prints checks that a command succeeds and prints want, among other things.
func prints(want string, command func() *exec.Cmd) func() error {
	return func() error {
		output, err := try(command())
		if err == nil && !strings.Contains(output, want) {
			err = fmt.Errorf("got %q, want %q in it", output, want)
		}
		return err
	}
}

func holds(t testing.TB, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("%q is not in:\n%s", want, text)
		}
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t testing.TB, path, content string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(t, os.WriteFile(path, []byte(content), 0o644))
}
