package assetdir

import (
	"path/filepath"
	"regexp"
)

var outputs = regexp.MustCompile(`^(secrets|state|auth|configs|node-images|install-config\.yaml|builder\.lock\.json|` +
	`manifests/[^/]+/kubeadm-(init|join)\.yaml|manifests/control-plane/(addons|patches|kube-vip\.yaml))(/|$)`)

// Owns tells whether path is builder's, so that a folder of the user's may
// share the name manifests/ with its copies.
func (d Dir) Owns(path string) bool {
	name, inside := within(string(d), path)
	return inside && outputs.MatchString(filepath.ToSlash(name))
}

// SecretIn names a secret that path is or holds, of builder's or of the user's files.
func (d Dir) SecretIn(path string, usersFiles []string) string {
	for _, secret := range append([]string{filepath.Dir(Secrets), Kubeconfig, Config(controlPlane), Pointer(controlPlane), Token(controlPlane), Manifests(controlPlane)}, usersFiles...) {
		_, holds := within(path, d.Path(secret))
		if _, isIn := within(d.Path(secret), path); holds || isIn {
			return secret
		}
	}
	return ""
}

const controlPlane = "control-plane"

// within names path from folder, after the links of both that exist.
func within(folder, path string) (name string, inside bool) {
	name, err := filepath.Rel(resolve(folder), resolve(path))
	return name, err == nil && filepath.IsLocal(name)
}

func resolve(path string) string {
	path, _ = filepath.Abs(path)
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(resolve(parent), filepath.Base(path))
	}
	return path
}
