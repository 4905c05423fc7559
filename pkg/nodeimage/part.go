package nodeimage

import (
	"archive/tar"
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/builder/builder/pkg/layer"
)

// source visits a part's files. It gives the same ones at each call.
type source func(visit func(layer.Entry) error) error

// members visits what the part's tar file holds. Extended attributes go in a
// last file for `setfattr --restore`, as tar may be built without them and only
// warns when it loses one.
func (s source) members(visit func(layer.Entry) error) error {
	var xattrs strings.Builder
	err := s(func(entry layer.Entry) error {
		if len(entry.Attributes) > 0 {
			fmt.Fprintf(&xattrs, "# file: %s\n", escapeForSetfattr(entry.Name))
			for _, name := range slices.Sorted(maps.Keys(entry.Attributes)) {
				fmt.Fprintf(&xattrs, "%s=\"%s\"\n", escapeForSetfattr(name), escapeForSetfattr(entry.Attributes[name]))
			}
			xattrs.WriteString("\n")
		}
		// GNU's format takes names as bytes and is the quicker to read, but has whole seconds.
		if entry.Format = tar.FormatGNU; entry.ModTime.Nanosecond() != 0 {
			entry.Format = tar.FormatPAX
		}
		return visit(entry)
	})
	if err != nil || xattrs.Len() == 0 {
		return err
	}
	return visit(textFile("xattrs", xattrs.String()))
}

func escapeForSetfattr(text string) string {
	var escaped strings.Builder
	for _, b := range []byte(text) {
		if b <= ' ' || b > '~' || strings.IndexByte(`\"=`, b) >= 0 {
			fmt.Fprintf(&escaped, `\%03o`, b)
		} else {
			escaped.WriteByte(b)
		}
	}
	return escaped.String()
}

// measure tells how many bytes and files writeTar will write.
func (s source) measure() (bytes, files int64, err error) {
	const tarBlock = 512
	size := counter(2 * tarBlock)
	err = s.members(func(entry layer.Entry) error {
		files++
		size += counter((entry.Size + tarBlock - 1) / tarBlock * tarBlock)
		return tar.NewWriter(&size).WriteHeader(&entry.Header)
	})
	return int64(size), files, err
}

func (s source) writeTar(out io.Writer) error {
	archive, buffer := tar.NewWriter(out), make([]byte, 256<<10)
	err := s.members(func(entry layer.Entry) error {
		if err := archive.WriteHeader(&entry.Header); err != nil || entry.Size == 0 {
			return err
		}
		content, err := entry.Open()
		if err == nil {
			_, err = io.CopyBuffer(archive, io.LimitReader(content, entry.Size), buffer)
		}
		return err
	})
	return cmp.Or(err, archive.Close())
}

func file(name string, mode, size int64, content io.Reader) layer.Entry {
	return layer.Entry{
		Header: tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: mode, Size: size},
		Open:   func() (io.Reader, error) { return content, nil },
	}
}

func textFile(name, text string) layer.Entry {
	return file(name, 0o644, int64(len(text)), strings.NewReader(text))
}

// textFiles is a source of names and their texts.
func textFiles(texts map[string]string) source {
	return func(visit func(layer.Entry) error) error {
		for _, name := range slices.Sorted(maps.Keys(texts)) {
			if err := visit(textFile(name, texts[name])); err != nil {
				return err
			}
		}
		return nil
	}
}

// counter counts the bytes written to it.
type counter int64

func (c *counter) Write(data []byte) (int, error) {
	*c += counter(len(data))
	return len(data), nil
}
