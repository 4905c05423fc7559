// Package addons renders builder's own manifests.
package addons

import (
	"encoding/json"
	"errors"
	"strings"
	"text/template"

	"github.com/builder/builder/data"
	"github.com/builder/builder/pkg/config"
	"github.com/builder/builder/pkg/kubeadm"
	"github.com/builder/builder/pkg/manifest"
	"github.com/builder/builder/pkg/release"
)

// Render returns the add-ons that the config asks for, named from kubeadm.NodeDir.
func Render(c *config.Config, r release.Release, login Login) (files []manifest.File, err error) {
	add := func(wanted bool, name string, render func() (string, error)) {
		if wanted && err == nil {
			file := manifest.File{Name: name}
			file.Contents, err = render()
			files = append(files, file)
		}
	}
	add(c.Networking.NetworkType == config.Flannel, kubeadm.AddonsDir+"flannel.yaml", func() (string, error) { return flannel(c, r) })
	add(c.CloudProvider.Name == config.VSphere, kubeadm.AddonsDir+"vsphere.yaml", func() (string, error) { return vSphere(c, r, login) })
	add(c.Kubernetes.VIP.IsValid(), kubeVIPFile, func() (string, error) { return kubeVIP(c, r) })
	return files, err
}

// Uses returns the add-ons' images. It needs no credentials.
func Uses(c *config.Config, r release.Release) (uses []manifest.Use, err error) {
	files, err := Render(c, r, Login{})
	for _, file := range files {
		objects, problems := manifest.Parse(file.Name, []byte(file.Contents))
		for _, object := range objects {
			found, faults := object.Uses(c)
			problems = append(problems, faults...)
			for _, use := range found {
				// A static pod has no selector to tell where it runs.
				if file.Name == kubeVIPFile {
					use = use.Only(config.ControlPlane)
				}
				uses = append(uses, use)
			}
		}
		err = errors.Join(err, problems.Err())
	}
	return uses, err
}

func render[T any](name string, values T) (string, error) {
	quote := func(text string) (string, error) {
		encoded, err := json.Marshal(text)
		return string(encoded), err
	}
	var contents strings.Builder
	parsed := template.Must(template.New(name).Funcs(template.FuncMap{"quote": quote}).Parse(data.Read("manifests/" + name + ".tmpl")))
	err := parsed.Execute(&contents, values)
	return contents.String(), err
}
