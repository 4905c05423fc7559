package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"text/template"

	"go.yaml.in/yaml/v3"

	"github.com/builder/builder/data"
	"github.com/builder/builder/pkg/assetdir"
	"github.com/builder/builder/pkg/durable"
	"github.com/builder/builder/pkg/nodeos"
	"github.com/builder/builder/pkg/release"
)

// Starter is the answers from which a first config is written.
type Starter struct {
	Name       string
	ServerURL  string
	Endpoint   string
	BaseDomain string
	OS         string
	Kubernetes string
	SSHKey     string
}

// Example is the answers that stand in where a config is needed and there is none.
var Example = Starter{Name: "demo", ServerURL: "https://192.0.2.1:22623", Endpoint: "192.0.2.10:6443"}

// Render returns the config's text, and the config or its Problems.
func (s Starter) Render(dir assetdir.Dir) ([]byte, *Config, error) {
	s.OS, s.Kubernetes = cmp.Or(s.OS, nodeos.Flatcar), cmp.Or(s.Kubernetes, release.Default())
	starter := template.Must(template.New("").Funcs(template.FuncMap{"yaml": yamlScalar}).Parse(data.Read("install-config.yaml.tmpl")))
	var text strings.Builder
	if err := starter.Execute(&text, s); err != nil {
		return nil, nil, err
	}
	config, err := Parse(dir, []byte(text.String()))
	return []byte(text.String()), config, err
}

// yamlScalar keeps to one line, so that it fits at any depth.
func yamlScalar(text string) (string, error) {
	node := yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: strings.TrimSpace(text)}
	if strings.ContainsAny(node.Value, "\r\n\u0085\u2028\u2029") {
		node.Style = yaml.DoubleQuotedStyle
	}
	encoded, err := yaml.Marshal(&node)
	return strings.TrimSuffix(string(encoded), "\n"), err
}

// CheckAbsent fails if the directory has a config: inputs are never replaced.
func CheckAbsent(dir assetdir.Dir) error {
	path := dir.Path(assetdir.InstallConfig)
	_, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return cmp.Or(err, fmt.Errorf("%s exists already; edit it, or choose another --dir", path))
}

// Write stores the config if it is valid.
func (s Starter) Write(dir assetdir.Dir) error {
	text, _, err := s.Render(dir)
	if err := cmp.Or(CheckAbsent(dir), err); err != nil {
		return err
	}
	return durable.WriteFile(dir.Path(assetdir.InstallConfig), text, 0o644)
}
