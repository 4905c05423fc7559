package main

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/builder/builder/hack/fixture"
	"github.com/builder/builder/hack/mirror"
	"github.com/builder/builder/pkg/imageref"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"builder": main}) }

// TestScripts gives each script in testdata a mirror, and these commands:
//
//	config DIR [LINE...]   write a config that uses the mirror
//	exits N COMMAND...     run a command and check its status
//	mirror stop | requests | move REF
//	hashes DIR             print each file's hash, mode and time
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata", RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			upstream := mirror.Must(mirror.Start())
			env.Defer(upstream.Stop)
			env.Values["mirror"] = upstream
			env.Setenv("MIRROR", upstream.Address)
			env.Setenv("BUILDER_CACHE_DIR", filepath.Join(env.WorkDir, "cache"))
			defer upstream.TakeRequests()
			return upstream.AddSamples()
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"config": configCommand, "exits": exitsCommand, "mirror": mirrorCommand, "hashes": hashesCommand,
		},
	})
}

func configCommand(ts *testscript.TestScript, _ bool, args []string) {
	text := fixture.MinimalConfig + strings.Join(args[1:], "\n") + "\n" + ts.Value("mirror").(*mirror.Mirror).Config()
	ts.Check(os.MkdirAll(ts.MkAbs(args[0]), 0o755))
	ts.Check(os.WriteFile(ts.MkAbs(args[0]+"/install-config.yaml"), []byte(text), 0o644))
}

func exitsCommand(ts *testscript.TestScript, _ bool, args []string) {
	exit, _ := errors.AsType[*exec.ExitError](ts.Exec(args[1], args[2:]...))
	if exit == nil || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("got %v, want exit status %s", exit, args[0])
	}
}

func mirrorCommand(ts *testscript.TestScript, _ bool, args []string) {
	upstream := ts.Value("mirror").(*mirror.Mirror)
	switch args[0] {
	case "stop":
		upstream.Stop()
	case "requests":
		fmt.Fprint(ts.Stdout(), strings.Join(upstream.TakeRequests(), "\n"))
	case "move":
		ts.Check(upstream.Push(imageref.Ref(args[1]), mirror.Image("amd64", nil, mirror.Layer(mirror.File("moved", args[1])))))
		upstream.TakeRequests()
	default:
		ts.Fatalf("unknown: mirror %s", args[0])
	}
}

func hashesCommand(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(filepath.WalkDir(ts.MkAbs(args[0]), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			fmt.Fprintf(ts.Stdout(), "%s %s %x %s\n", strings.TrimPrefix(path, ts.MkAbs(args[0])+"/"), info.Mode(),
				sha256.Sum256([]byte(ts.ReadFile(path))), info.ModTime())
		}
		return err
	}))
}
