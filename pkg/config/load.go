package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/builder/builder/pkg/assetdir"
)

const maxConfigBytes = 4 << 20

// ErrMissing says that the directory has no config.
var ErrMissing = errors.New("make one with `builder create install-config`, or name its folder with --dir")

// Load reads the directory's config. Faults in it come back as Problems.
func Load(dir assetdir.Dir) (*Config, error) {
	path := dir.Path(assetdir.InstallConfig)
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no %s; %w", path, ErrMissing)
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxConfigBytes+1))
	if err != nil {
		return nil, err
	}
	return Parse(dir, text)
}

// Parse is Load for text that is not, or not yet, in the directory.
func Parse(dir assetdir.Dir, text []byte) (*Config, error) {
	r := &report{file: dir.Path(assetdir.InstallConfig), lines: map[string]int{}, faulty: map[string]bool{}}
	root, err := parseDocument(r, text)
	if err != nil {
		return nil, err
	}
	config := &Config{}
	if err := decodeConfig(r, root, config); err != nil {
		return nil, err
	}
	c := checker{report: r, Config: config, dir: dir}
	c.applyDefaults()
	c.check()
	slices.SortStableFunc(c.Warnings, byLine)
	if len(r.problems) > 0 {
		slices.SortStableFunc(r.problems, byLine)
		return nil, r.problems
	}
	return config, nil
}

func byLine(a, b Problem) int { return cmp.Compare(a.Line, b.Line) }

func parseDocument(r *report, text []byte) (*yaml.Node, error) {
	fail := func(line int, message, fix string) error {
		return Problems{{File: r.file, Line: max(line, 1), Message: message, Fix: fix}}
	}
	if len(text) > maxConfigBytes {
		return nil, fail(1, "the file is larger than 4 MiB", "check that it is the right file")
	}
	var root *yaml.Node
	for stream := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		err := stream.Decode(&document)
		switch {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, fail(1, "the file is empty", "remove it and run `builder create install-config`")
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, Problems{SyntaxProblem(r.file, 1, text, err)}
		case isNull(document.Content[0]):
		case root != nil:
			return nil, fail(document.Line, "a second YAML document starts here", "keep one document in the file")
		case document.Content[0].Kind != yaml.MappingNode:
			return nil, fail(document.Line, "this is not a mapping of fields", "start the file with `apiVersion: v1`")
		default:
			root = document.Content[0]
		}
	}
}
