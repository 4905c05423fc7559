// Package manifest reads Kubernetes objects, and tells which images they need on
// which pools.
package manifest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/yaml"

	"github.com/builder/builder/pkg/config"
)

// Object is one document of a file, or one item of a List.
type Object struct {
	header
	file string
	// source is the document as the user wrote it, from line on.
	source []byte
	line   int
	// text is what is applied.
	text []byte
	// tree is nil for a CRD, whose schema only looks like a pod's.
	tree tree
}

type header struct {
	APIVersion string
	Kind       string
	Metadata   struct {
		Name        string
		Annotations struct {
			HelmHook string `json:"helm.sh/hook"`
		}
	}
}

// tree is loose because a manifest may hold any kind.
type tree = map[string]any

func (o *Object) isCRD() bool { return o.Kind == "CustomResourceDefinition" }

// isLaterHook tells what `helm template` prints, and `helm install` would not run.
func (o *Object) isLaterHook() bool {
	hook := o.Metadata.Annotations.HelmHook
	return hook != "" && !strings.Contains(hook, "-install")
}

func (o *Object) isWorkload() bool {
	return slices.Contains([]string{"v1", "apps/v1", "batch/v1"}, o.APIVersion)
}

// problem points at the object's first line that holds near.
func (o *Object) problem(near, message, fix string) config.Problem {
	return config.Problem{
		File: o.file, Line: o.line + config.LinesBefore(o.source, cmp.Or(near, "kind:")),
		Field: strings.TrimSpace(o.Kind + " " + o.Metadata.Name), Message: message, Fix: fix,
	}
}

// separator is where kubectl splits a file.
var separator = regexp.MustCompile(`^---\s*(#.*)?\n?$`)

// Parse reads a file's objects as kubectl does.
func Parse(file string, text []byte) ([]*Object, config.Problems) {
	documents := []*Object{{file: file, line: 1}}
	number, start, end := 1, 0, 0
	for line := range bytes.Lines(text) {
		number, end = number+1, end+len(line)
		if line[0] == '-' && separator.Match(line) {
			documents, start = append(documents, &Object{file: file, line: number}), end
		}
		documents[len(documents)-1].source = text[start:end]
	}
	objects, problems := inParallel(documents, (*Object).parse)
	return slices.Concat(objects...), problems
}

// inParallel returns each input's objects, and all problems, in the inputs' order.
func inParallel[T any](inputs []T, read func(T) ([]*Object, config.Problems)) ([][]*Object, config.Problems) {
	objects, problems := make([][]*Object, len(inputs)), make([]config.Problems, len(inputs))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, input := range inputs {
		group.Go(func() error {
			objects[i], problems[i] = read(input)
			return nil
		})
	}
	_ = group.Wait()
	return objects, slices.Concat(problems...)
}

var crowdedSeparator = regexp.MustCompile(`(?m)^---.*`)

func (o *Object) parse() ([]*Object, config.Problems) {
	if bytes.HasPrefix(o.source, []byte("---")) || bytes.Contains(o.source, []byte("\n---")) {
		return nil, config.Problems{o.problem(string(crowdedSeparator.Find(o.source)), "kubectl takes nothing but a comment after ---", "start the object on the next line")}
	}
	encoded, err := yaml.YAMLToJSON(o.source)
	switch {
	case err != nil && bytes.Contains(o.source, []byte("{{")):
		return nil, config.Problems{o.problem("{{", "this looks like a template", renderFirst)}
	case err != nil:
		return nil, config.Problems{config.SyntaxProblem(o.file, o.line, o.source, err)}
	case string(encoded) == "null":
		return nil, nil
	}
	o.text = o.source
	return o.decode(encoded)
}

const renderFirst = "list only Kubernetes objects, such as what `helm template` or `kubectl kustomize` prints"

// decode returns the object or, for a List, its items.
func (o *Object) decode(encoded []byte) (objects []*Object, problems config.Problems) {
	var top struct {
		header
		Items json.RawMessage
	}
	err := json.Unmarshal(encoded, &top)
	switch o.header = top.header; {
	case err != nil && o.Kind != "":
		return nil, config.Problems{o.problem("", "apiVersion and metadata.name must be text", "put them in quotes")}
	case o.APIVersion == "" || o.Kind == "" || strings.HasPrefix(o.APIVersion, "kustomize.config.k8s.io/"):
		return nil, config.Problems{o.problem("", "this is not a Kubernetes object with apiVersion and kind", renderFirst)}
	case strings.HasSuffix(o.Kind, "List") && top.Items != nil:
		return o.decodeItems(top.Items)
	case o.Metadata.Name == "" && !o.isLaterHook():
		return nil, config.Problems{o.problem("", "it has no metadata.name", "name it: only a named object can be applied again")}
	}
	if o.text == nil {
		o.text = encoded
	}
	if !o.isCRD() {
		decoder := json.NewDecoder(bytes.NewReader(encoded))
		decoder.UseNumber()
		_ = decoder.Decode(&o.tree) // it was read as an object above
	}
	return []*Object{o}, nil
}

func (o *Object) decodeItems(list json.RawMessage) (objects []*Object, problems config.Problems) {
	var items []json.RawMessage
	if json.Unmarshal(list, &items) != nil {
		return nil, config.Problems{o.problem("items", "items is not a list", "start each entry with `- `")}
	}
	for _, item := range items {
		found, faults := (&Object{file: o.file, source: o.source, line: o.line}).decode(item)
		objects, problems = append(objects, found...), append(problems, faults...)
	}
	return objects, problems
}

// walk visits every mapping in value, outer ones first, in a fixed order.
func walk(value any, visit func(tree)) {
	switch value := value.(type) {
	case tree:
		visit(value)
		for _, key := range slices.Sorted(maps.Keys(value)) {
			walk(value[key], visit)
		}
	case []any:
		for _, inner := range value {
			walk(inner, visit)
		}
	}
}

// as reads a part of a tree whose shape is known.
func as[T any](value any) (typed T, err error) {
	encoded, err := json.Marshal(value)
	if err == nil {
		err = json.Unmarshal(encoded, &typed)
	}
	return typed, err
}

// Stream returns the objects as one file, under a title for the node's messages.
func Stream(title string, objects []*Object) string {
	var text strings.Builder
	fmt.Fprintf(&text, "# %s\n", strings.Trim(strconv.QuoteToASCII(title), `"`))
	for _, o := range objects {
		fmt.Fprintf(&text, "---\n%s", o.text)
		if !bytes.HasSuffix(o.text, []byte("\n")) {
			text.WriteByte('\n')
		}
	}
	return text.String()
}
