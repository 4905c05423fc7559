package layer

import (
	"archive/tar"
	"encoding/binary"
	"strings"
)

const (
	xattrRecord = "SCHILY.xattr."
	aclPrefix   = "system.posix_acl_"
)

// LabelRecord is the PAX record that holds a file's SELinux label.
const LabelRecord = xattrRecord + "security.selinux"

// takesXattr leaves out what containerd or Linux would: trusted.*, foreign
// namespaces such as com.apple.*, and user.* on special files.
func (n *inode) takesXattr(name string) bool {
	switch {
	case strings.HasPrefix(name, "user."):
		return n.kind == tar.TypeReg || n.isDir()
	case name == aclPrefix+"access", name == aclPrefix+"default":
		return n.kind != tar.TypeSymlink
	}
	return strings.HasPrefix(name, "security.")
}

// ext4Value converts an ACL from the form in which system calls and tar files
// have it to the one that ext4 stores. Other values are the same in both.
func ext4Value(name, value string) string {
	if !strings.HasPrefix(name, aclPrefix) {
		return value
	}
	const headerSize, entrySize, namedUser, namedGroup = 4, 8, 0x02, 0x08
	stored := binary.LittleEndian.AppendUint32(nil, 1)
	for at := headerSize; at+entrySize <= len(value); at += entrySize {
		entry := value[at : at+entrySize]
		if entry[0] != namedUser && entry[0] != namedGroup {
			entry = entry[:4] // it has no ID
		}
		stored = append(stored, entry...)
	}
	return string(stored)
}
