package layer

import (
	"archive/tar"
	"errors"
	"io"
	"os"
	"strings"
)

const blockSize = 512

// scan visits each header of a plain tar file, with the place from which a
// new reader would read that entry.
func scan(tarPath string, visit func(headerAt int64, header *tar.Header) error) error {
	file, err := os.Open(tarPath)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	section := io.NewSectionReader(file, 0, info.Size())
	archive := tar.NewReader(section)
	for headerAt := int64(0); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := visit(headerAt, header); err != nil {
			return err
		}
		unread := header.Size
		if !isStoredWhole(header) {
			if _, err := io.Copy(io.Discard, archive); err != nil {
				return err
			}
			unread = 0
		}
		position, _ := section.Seek(0, io.SeekCurrent)
		headerAt = (position + unread + blockSize - 1) / blockSize * blockSize
	}
}

// isStoredWhole is false where the header's size is not that of the stored bytes.
func isStoredWhole(header *tar.Header) bool {
	for record := range header.PAXRecords {
		if strings.HasPrefix(record, "GNU.sparse.") {
			return false
		}
	}
	return header.Size == 0 || header.Typeflag == tar.TypeReg
}
