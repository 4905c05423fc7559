package main

import (
	"html"
	"os"
	"os/exec"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/builder/builder/hack/mirror"
	"github.com/builder/builder/pkg/config"
)

func doc(name string) string { return string(mirror.Must(os.ReadFile("../../docs/" + name))) }

func matches(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, html.UnescapeString(strings.Join(match[1:], "->")))
	}
	slices.Sort(found)
	return found
}

func TestGraphInDocsIsCurrent(t *testing.T) {
	dot := string(mirror.Must(exec.Command("builder", "graph", "--dir", t.TempDir(), "--cache-dir", t.TempDir()).Output()))
	edges, drawn := matches(`"(.*)" -> "(.*)"`, dot), matches(`class="edge">\s*<title>(.*)</title>`, doc("graph.svg"))
	if dot != doc("graph.dot") || len(edges) == 0 || !slices.Equal(edges, drawn) {
		t.Error("docs/graph.dot or docs/graph.svg is out of date; run `make graph`")
	}
}

func TestConfigDocIsValidAndHasEveryField(t *testing.T) {
	page := doc("config.md")
	if _, err := config.Parse(".", []byte(matches("(?s)```yaml\n(.*?)```", page)[0])); err != nil {
		t.Error(err)
	}
	for _, field := range slices.Concat(fieldsOf("", reflect.TypeFor[config.Config]()), fieldsOf("", reflect.TypeFor[config.Pool]())) {
		if !strings.Contains(page, "`"+field+"`") {
			t.Errorf("docs/config.md lacks %s", field)
		}
	}
}

func fieldsOf(prefix string, of reflect.Type) (fields []string) {
	for field := range of.Fields() {
		name, inner, separator := field.Tag.Get("yaml"), field.Type, "."
		if inner.Kind() == reflect.Slice {
			inner, separator = inner.Elem(), "[]."
		}
		var nested []string
		if inner.Kind() == reflect.Struct && inner != reflect.TypeFor[config.Pool]() && name != "" {
			nested = fieldsOf(prefix+name+separator, inner)
		}
		if fields = append(fields, nested...); nested == nil && name != "" {
			fields = append(fields, prefix+name)
		}
	}
	return fields
}
