package graph_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/builder/builder/graph"
)

// project is a source, a tool that only building needs, a large file and a note on it.
type project struct {
	dir, source, footer string
	failure             error
	ran                 []string
}

func (p *project) wire() (*graph.Graph, graph.Asset) {
	g := graph.New(p.dir, filepath.Join(p.dir, "state.json"))
	source := graph.Value(g, "source", func() (string, error) { return p.source, nil })
	tool := graph.Stored(g, "tool", graph.Store[bool]{
		Load: func(context.Context) (bool, error) { return false, graph.Stale("absent") },
		Make: func(context.Context) (bool, error) { p.ran = append(p.ran, "tool"); return true, nil },
	})
	large := graph.Artifact(g, "large", graph.Recipe[int]{
		Inputs: func() map[string]string { return map[string]string{"source": source.Get()} },
		Needs:  []graph.Asset{tool},
		Build: func(context.Context) (int, []graph.Output, error) {
			p.ran = append(p.ran, "large")
			content := []byte(source.Get())
			output := graph.Output{Path: "large", SHA256: fmt.Sprintf("%x", sha256.Sum256(content))}
			return len(content), []graph.Output{output}, os.WriteFile(filepath.Join(p.dir, "large"), content, 0o644)
		},
	}, source)
	return g, graph.Files(g, "note", func() ([]graph.File, error) {
		return []graph.File{{Path: "note", Mode: 0o600, Data: fmt.Append(nil, large.Get(), p.footer)}}, p.failure
	}, large)
}

func TestWhatIsRebuilt(t *testing.T) {
	overwrite := func(name, content string) func(*project) error {
		return func(p *project) error { return os.WriteFile(filepath.Join(p.dir, name), []byte(content), 0o644) }
	}
	for _, test := range []struct {
		name   string
		change func(*project) error
		plan   string
		ran    []string
		note   string
	}{
		{"nothing", func(*project) error { return nil }, "[]", nil, "3"},
		{"an input", func(p *project) error { p.source = "longer"; return nil },
			"[{tool absent} {large changed: source} {note depends on large}]", []string{"tool", "large"}, "6"},
		{"only the small file's input", func(p *project) error { p.footer = "!"; return nil }, "[{note its content changed}]", nil, "3!"},
		{"large file removed", func(p *project) error { return os.Remove(filepath.Join(p.dir, "large")) },
			"[{tool absent} {large large is missing} {note depends on large}]", []string{"tool", "large"}, "3"},
		{"large file damaged", overwrite("large", "other"),
			"[{tool absent} {large large is damaged} {note depends on large}]", []string{"tool", "large"}, "3"},
		{"large file touched", func(p *project) error { return os.Chtimes(filepath.Join(p.dir, "large"), time.Time{}, time.Unix(1, 0)) }, "[]", nil, "3"},
		{"small file removed", func(p *project) error { return os.Remove(filepath.Join(p.dir, "note")) }, "[{note not built yet}]", nil, "3"},
	} {
		t.Run(test.name, func(t *testing.T) {
			p := &project{dir: t.TempDir(), source: "one"}
			if err := errors.Join(p.build(t, false), test.change(p)); err != nil {
				t.Fatal(err)
			}
			p.ran = nil
			g, note := p.wire()
			if steps, err := g.Plan(t.Context(), note); err != nil || fmt.Sprint(steps) != test.plan || p.ran != nil {
				t.Errorf("the plan is %v, %v, and ran %v; want %s", steps, err, p.ran, test.plan)
			}
			if err := p.build(t, false); err != nil || !slices.Equal(p.ran, test.ran) || p.note() != test.note {
				t.Errorf("the build ran %v, %v and wrote %q; want %v and %q", p.ran, err, p.note(), test.ran, test.note)
			}
		})
	}
}

func (p *project) build(t *testing.T, force bool) error {
	g, note := p.wire()
	_, err := g.Build(t.Context(), force, note)
	return err
}

func (p *project) note() string {
	content, _ := os.ReadFile(filepath.Join(p.dir, "note"))
	return string(content)
}

func TestSomeoneElsesFileNeedsForce(t *testing.T) {
	p := &project{dir: t.TempDir(), source: "one"}
	if err := os.WriteFile(filepath.Join(p.dir, "note"), []byte("mine"), 0o644); err != nil {
		t.Fatal(err)
	}
	if err := p.build(t, false); !errors.As(err, new(graph.EditedError)) || p.note() != "mine" {
		t.Fatalf("got %v and %q", err, p.note())
	}
	if err := p.build(t, true); err != nil || p.note() != "3" {
		t.Fatalf("got %v and %q", err, p.note())
	}
}

func TestFailureKeepsFinishedWork(t *testing.T) {
	p := &project{dir: t.TempDir(), source: "one", failure: errors.New("broken")}
	if err := p.build(t, false); !errors.Is(err, p.failure) || p.note() != "" {
		t.Fatalf("got %v and %q", err, p.note())
	}
	p.failure, p.ran = nil, nil
	if err := p.build(t, false); err != nil || p.ran != nil {
		t.Fatalf("got %v, and ran %v again", err, p.ran)
	}
}

func TestSiblingsRunAtOnceAndAFailureEndsThem(t *testing.T) {
	dir := t.TempDir()
	g, started, broken := graph.New(dir, filepath.Join(dir, "state.json")), make(chan struct{}), errors.New("broken")
	sibling := func(name string, work func(context.Context) error) graph.Asset {
		return graph.Stored(g, name, graph.Store[int]{
			Load: func(context.Context) (int, error) { return 0, graph.Stale("absent") },
			Make: func(ctx context.Context) (int, error) { return 0, work(ctx) },
		})
	}
	_, err := g.Build(t.Context(), false,
		sibling("waits", func(ctx context.Context) error { close(started); <-ctx.Done(); return ctx.Err() }),
		sibling("fails", func(context.Context) error { <-started; return broken }))
	if !errors.Is(err, broken) {
		t.Fatalf("got %v, want the first failure", err)
	}
}

func TestDOTEscapesNamesAndDropsImpliedEdges(t *testing.T) {
	g := graph.New("", "")
	a := graph.Target(g, `a "b" \`)
	graph.Target(g, "d", a, graph.Target(g, "c", a))
	if dot := g.DOT(); !strings.Contains(dot, `"a \"b\" \\" -> "c"`) || strings.Count(dot, "->") != 2 {
		t.Error(dot)
	}
}
