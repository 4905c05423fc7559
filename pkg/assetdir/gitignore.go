package assetdir

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/builder/builder/pkg/durable"
)

var ignored = []string{
	"/secrets/", "/auth/", "/configs/", "/*.ign", "/*.ign.tmp",
	"/manifests/*/kubeadm-*", "/manifests/*/containerd.toml*", "/state/", "/node-images/",
}

// MissingIgnores returns the lines that .gitignore lacks to keep secrets and
// large files out of git. The install config is among them if it holds a secret.
func (d Dir) MissingIgnores(configIsSecret bool) ([]string, error) {
	text, err := d.readGitIgnore()
	wanted := slices.Clone(ignored)
	if configIsSecret {
		wanted = append(wanted, "/"+InstallConfig)
	}
	present := strings.Fields(text)
	return slices.DeleteFunc(wanted, func(line string) bool { return slices.Contains(present, line) }), err
}

// Ignore adds lines to .gitignore, keeping what the user has there.
func (d Dir) Ignore(lines []string) error {
	text, err := d.readGitIgnore()
	if err != nil {
		return err
	}
	if text != "" {
		text = strings.TrimSuffix(text, "\n") + "\n\n"
	}
	text += "# builder: these hold secrets or are rebuilt. Back up secrets/ and state/ outside git.\n"
	return durable.WriteFile(d.Path(GitIgnore), []byte(text+strings.Join(lines, "\n")+"\n"), 0o644)
}

func (d Dir) readGitIgnore() (string, error) {
	data, err := os.ReadFile(d.Path(GitIgnore))
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return string(data), err
}
