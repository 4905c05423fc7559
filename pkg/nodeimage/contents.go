package nodeimage

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"

	"github.com/klauspost/compress/gzip"

	"github.com/builder/builder/pkg/layer"
	"github.com/builder/builder/pkg/release"
)

// The labels that Fedora's policy gives these files where the node puts them.
const (
	programLabel = "system_u:object_r:bin_t:s0"
	kubeletLabel = "system_u:object_r:kubelet_exec_t:s0"
	layerLabel   = "system_u:object_r:container_file_t:s0"
)

func (c *contents) write(out *tar.Writer) error {
	for _, dir := range []string{".", "bin", "cni", "layers"} {
		header := fileHeader(dir, 0o755, 0, programLabel)
		header.Typeflag = tar.TypeDir
		if err := out.WriteHeader(header); err != nil {
			return err
		}
	}
	for _, d := range c.downloads {
		if err := d.write(out); err != nil {
			return fmt.Errorf("%s: %w", d.name, err)
		}
	}
	if err := c.writeIndexes(out); err != nil {
		return err
	}
	layers := layer.NewWriter(out, layerLabel)
	for _, s := range c.snapshots {
		if s.parent == nil {
			if err := s.write(layers, nil); err != nil {
				return err
			}
		}
	}
	return nil
}

// write goes depth first, so that only one image's trees are in memory.
func (s *snapshot) write(out *layer.Writer, below *layer.Tree) error {
	tree, err := layer.Read(s.tarPath, below)
	if err == nil {
		err = out.Write(tree, "layers/"+s.chainID.Hex)
	}
	if err != nil {
		return fmt.Errorf("%s, layer %s: %w", s.usedBy, s.layer.Digest, err)
	}
	for _, child := range s.children {
		if err := child.write(out, tree); err != nil {
			return err
		}
	}
	return nil
}

func (d download) write(out *tar.Writer) error {
	file, err := os.Open(d.path)
	if err != nil {
		return err
	}
	defer file.Close()
	if d.name == release.CNIPlugins {
		return writePlugins(out, file)
	}
	info, err := file.Stat()
	if err != nil {
		return err
	}
	label := programLabel
	if d.name == "kubelet" {
		label = kubeletLabel
	}
	return writeFile(out, fileHeader("bin/"+d.name, 0o755, info.Size(), label), file)
}

func writePlugins(out *tar.Writer, tgz io.Reader) error {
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
		if err := writeFile(out, fileHeader("cni/"+path.Base(header.Name), header.Mode&0o755, header.Size, programLabel), plugins); err != nil {
			return err
		}
	}
}

// writeIndexes writes what the node's loader reads.
func (c *contents) writeIndexes(out *tar.Writer) error {
	var snapshots, names, tops strings.Builder
	for _, s := range c.snapshots {
		snapshots.WriteString(s.chainID.String())
		if s.parent != nil {
			snapshots.WriteString(" " + s.parent.chainID.String())
		}
		snapshots.WriteString("\n")
	}
	for _, image := range c.images {
		fmt.Fprintln(&tops, image.Config, image.top.chainID)
	}
	layout, named, err := c.layout()
	if err != nil {
		return err
	}
	for _, name := range named {
		fmt.Fprintln(&names, name)
	}
	return errors.Join(
		writeText(out, "format", formatVersion+"\n"),
		writeText(out, "snapshots.txt", snapshots.String()),
		writeText(out, "configs.txt", tops.String()),
		writeText(out, "names.txt", names.String()),
		writeText(out, "images.tar", layout))
}

func fileHeader(name string, mode, size int64, label string) *tar.Header {
	return &tar.Header{Name: name, Mode: mode, Size: size, PAXRecords: map[string]string{layer.LabelRecord: label}}
}

func writeFile(out *tar.Writer, header *tar.Header, content io.Reader) error {
	if err := out.WriteHeader(header); err != nil {
		return err
	}
	_, err := io.Copy(out, content)
	return err
}

func writeText(out *tar.Writer, name, text string) error {
	return writeFile(out, fileHeader(name, 0o644, int64(len(text)), layerLabel), strings.NewReader(text))
}
