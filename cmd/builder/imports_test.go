package main

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/builder/builder/hack/mirror"
)

func TestImportsPointOneWay(t *testing.T) {
	const module = "github.com/builder/builder/"
	listing := mirror.Must(exec.Command("go", "list", "-f", `{{$from := .ImportPath}}{{range .Imports}}{{$from}} {{.}}{{"\n"}}{{end}}`, "../../...").Output())
	imports := strings.ReplaceAll(string(listing), module, "")
	if !strings.Contains(imports, "assets graph\n") {
		t.Fatalf("this is not the module's import list:\n%s", imports)
	}
	for _, rule := range []struct{ forbidden, except string }{
		{`^pkg/\S+ (assets|graph|cmd)`, `^$`},
		{`^graph (assets|pkg/)`, ` pkg/durable$`},
		{` hack/`, `^hack/`},
		{` github.com/coreos/butane`, `^pkg/butane `},
	} {
		forbidden, except := regexp.MustCompile(rule.forbidden), regexp.MustCompile(rule.except)
		for line := range strings.SplitSeq(imports, "\n") {
			if forbidden.MatchString(line) && !except.MatchString(line) {
				t.Errorf("this import is not allowed: %s", line)
			}
		}
	}
}
