// Package butane turns fragments of a machine's setup into Ignition configs. It
// alone imports Butane.
package butane

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"slices"

	base "github.com/coreos/butane/base/v0_5"
	"github.com/coreos/butane/config/common"
	fcos "github.com/coreos/butane/config/fcos/v1_5"
	flatcar "github.com/coreos/butane/config/flatcar/v1_1"
	"github.com/coreos/ignition/v2/config/v3_4/types"
	"github.com/klauspost/compress/gzip"
)

// Butane's variants.
const (
	Flatcar      = "flatcar"
	FedoraCoreOS = "fcos"
)

// Fragment is one feature's part of a machine's setup.
type Fragment struct {
	Files []File
	Links []Link
	Units []Unit
	// SSHKeys open the user core.
	SSHKeys []string
	// TrustedCAs, in PEM, hold for what Ignition itself fetches.
	TrustedCAs []string
}

// Join returns fragments that share no path and no unit as one.
func Join(fragments ...Fragment) (all Fragment) {
	for _, f := range fragments {
		all = Fragment{
			append(all.Files, f.Files...), append(all.Links, f.Links...), append(all.Units, f.Units...),
			append(all.SSHKeys, f.SSHKeys...), append(all.TrustedCAs, f.TrustedCAs...),
		}
	}
	return all
}

// AddDropIn amends a unit, which need not be in the fragment yet.
func (f *Fragment) AddDropIn(unit string, dropIn DropIn) {
	i := slices.IndexFunc(f.Units, func(u Unit) bool { return u.Name == unit })
	if i < 0 {
		i, f.Units = len(f.Units), append(f.Units, Unit{Name: unit})
	}
	f.Units[i].DropIns = append(f.Units[i].DropIns, dropIn)
}

// WithEmptyFiles returns a copy that is quick to translate, for a trial.
func (f Fragment) WithEmptyFiles() Fragment {
	f.Files = slices.Clone(f.Files)
	for i := range f.Files {
		f.Files[i].Contents = ""
	}
	return f
}

// File replaces whatever is at its path.
type File struct {
	Path     string
	Mode     int
	Contents string
}

// Link is a symlink that replaces whatever is at its path.
type Link struct{ Path, Target string }

// Unit is a systemd unit; without Contents, it is one of the OS's.
type Unit struct {
	Name, Contents  string
	Enabled, Masked bool
	DropIns         []DropIn
}

// DropIn amends a unit.
type DropIn struct{ Name, Contents string }

// Translate returns the fragment as Ignition spec 3.4.0. A warning is an error.
func Translate(variant string, fragment Fragment) (types.Config, error) {
	config := fragment.butane()
	config.Variant = variant
	options := common.TranslateOptions{NoResourceAutoCompression: true}
	config.Version = "1.1.0"
	translate := flatcar.Config{Config: config}.ToIgn3_4
	if variant == FedoraCoreOS {
		config.Version = "1.5.0"
		translate = fcos.Config{Config: config}.ToIgn3_4
	}
	translated, report, err := translate(options)
	if len(report.Entries) > 0 {
		return translated, fmt.Errorf("translate for %s: %s", variant, report)
	}
	// Butane would only encode the files, in three ways, and decode them again.
	for _, file := range fragment.Files {
		translated.Storage.Files = append(translated.Storage.Files, types.File{
			Node:          types.Node{Path: file.Path, Overwrite: new(true)},
			FileEmbedded1: types.FileEmbedded1{Mode: &file.Mode, Contents: resourceOf(file.Contents)},
		})
	}
	return translated, err
}

func (f Fragment) butane() (config base.Config) {
	for _, link := range f.Links {
		config.Storage.Links = append(config.Storage.Links, base.Link{Path: link.Path, Target: &link.Target, Overwrite: new(true)})
	}
	for _, unit := range f.Units {
		translated := base.Unit{Name: unit.Name, Contents: ifSet(unit.Contents), Enabled: ifSet(unit.Enabled), Mask: ifSet(unit.Masked)}
		for _, dropIn := range unit.DropIns {
			translated.Dropins = append(translated.Dropins, base.Dropin{Name: dropIn.Name, Contents: &dropIn.Contents})
		}
		config.Systemd.Units = append(config.Systemd.Units, translated)
	}
	for _, certificate := range f.TrustedCAs {
		tls := &config.Ignition.Security.TLS
		tls.CertificateAuthorities = append(tls.CertificateAuthorities, base.Resource{Inline: &certificate})
	}
	if len(f.SSHKeys) > 0 {
		user := base.PasswdUser{Name: "core"}
		for _, key := range f.SSHKeys {
			user.SSHAuthorizedKeys = append(user.SSHAuthorizedKeys, base.SSHAuthorizedKey(key))
		}
		config.Passwd.Users = []base.PasswdUser{user}
	}
	return config
}

// largestPlain is where compressing pays: Ignition takes 50 ms to read a megabyte of a data URL.
const largestPlain = 64 << 10

func resourceOf(contents string) (resource types.Resource) {
	data := []byte(contents)
	if len(data) > largestPlain {
		var packed bytes.Buffer
		writer := gzip.NewWriter(&packed)
		// A buffer takes every write.
		_, _ = writer.Write(data)
		_ = writer.Close()
		data, resource.Compression = packed.Bytes(), new("gzip")
	}
	resource.Source = new("data:;base64," + base64.StdEncoding.EncodeToString(data))
	return resource
}

func ifSet[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}
