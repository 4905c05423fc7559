package nodeimage

import (
	"archive/tar"
	"errors"
	"io"
	"os"
	"path"

	"github.com/klauspost/compress/gzip"

	"github.com/builder/builder/pkg/layer"
	"github.com/builder/builder/pkg/release"
)

type download struct{ name, path string }

// files is the source of a download's programs.
func (d download) files(visit func(layer.Entry) error) error {
	content, err := os.Open(d.path)
	if err != nil {
		return err
	}
	defer content.Close()
	if d.name == release.CNIPlugins {
		return visitPlugins(content, visit)
	}
	info, err := content.Stat()
	if err != nil {
		return err
	}
	return visit(program("bin/"+d.name, 0o755, info.Size(), content))
}

func visitPlugins(tgz io.Reader, visit func(layer.Entry) error) error {
	plain, err := gzip.NewReader(tgz)
	if err != nil {
		return err
	}
	for plugins := tar.NewReader(plain); ; {
		header, err := plugins.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if header.Typeflag != tar.TypeReg {
			continue
		}
		if err := visit(program("cni/"+path.Base(header.Name), header.Mode&0o755, header.Size, plugins)); err != nil {
			return err
		}
	}
}

// program has the label that Fedora's policy gives it where the node puts it.
func program(name string, mode, size int64, content io.Reader) layer.Entry {
	entry, kind := file(name, mode, size, content), "bin_t"
	if name == "bin/kubelet" {
		kind = "kubelet_exec_t"
	}
	entry.Attributes = map[string]string{"security.selinux": "system_u:object_r:" + kind + ":s0"}
	return entry
}
