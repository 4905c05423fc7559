package nodeimage

import (
	"cmp"
	"slices"
)

// bytesPerFile is what a node could copy in the time that it takes to create a file.
const bytesPerFile = 24 << 10

// inLoadingOrder has the parts that take longest in the middle, so that a node's
// disk starts early and no core is left alone at the end.
func inLoadingOrder(parts []Part, extents []extent) []Part {
	effort := map[string]int64{}
	for _, e := range extents {
		effort[e.name] = e.size + e.files*bytesPerFile
	}
	slices.SortStableFunc(parts, func(a, b Part) int { return cmp.Compare(effort[a.Name], effort[b.Name]) })
	var rising, falling []Part
	for i, part := range parts {
		if i%2 == 0 {
			falling = append(falling, part)
		} else {
			rising = append(rising, part)
		}
	}
	slices.Reverse(falling)
	return append(rising, falling...)
}
