// Package imageref spells image references as containerd's CRI looks them up.
package imageref

import (
	_ "crypto/sha256" // go-digest accepts only algorithms that are linked in.
	"fmt"
	"strings"

	"github.com/distribution/reference"
)

// Ref is a normalised reference: REPOSITORY:TAG or REPOSITORY@DIGEST, with the
// registry always named.
type Ref string

// Parse normalises a reference. As in the CRI, a digest outranks a tag.
func Parse(text string) (Ref, error) {
	named, err := reference.ParseDockerRef(text)
	if err != nil {
		return "", err
	}
	ref := Ref(named.String())
	if digest := ref.Digest(); digest != "" && !strings.HasPrefix(digest, "sha256:") {
		return "", fmt.Errorf("only sha256 digests are supported")
	}
	return ref, nil
}

// Digest is empty for a reference by tag.
func (r Ref) Digest() string {
	_, digest, _ := strings.Cut(string(r), "@")
	return digest
}

// Repository is the registry and the path.
func (r Ref) Repository() string {
	if repository, _, found := strings.Cut(string(r), "@"); found {
		return repository
	}
	return string(r[:strings.LastIndexByte(string(r), ':')])
}

// Tag is empty for a reference by digest.
func (r Ref) Tag() string {
	if r.Digest() != "" {
		return ""
	}
	return string(r[len(r.Repository())+1:])
}

// At names the same repository by digest.
func (r Ref) At(digest string) Ref { return Ref(r.Repository() + "@" + digest) }
