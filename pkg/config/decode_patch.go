package config

import (
	"encoding/json"
	"fmt"

	"go.yaml.in/yaml/v3"
)

func (d decoder) patch(field string, node *yaml.Node, into *Patch) {
	if node.Kind != yaml.MappingNode {
		d.add(field, "a patch must be a mapping", "write it as {kind: KubeletConfiguration, maxPods: 250}")
		return
	}
	into.JSON = d.toJSON(field, node)
	var header struct{ Kind string }
	_ = json.Unmarshal(into.JSON, &header) // a missing or odd kind is reported by the check
	into.Kind = header.Kind
}

// toJSON reads scalars as Kubernetes does: a bare yes or off is a boolean, and
// a date is text.
func (d decoder) toJSON(field string, node *yaml.Node) json.RawMessage {
	var value any
	switch node = unalias(node); {
	case node.Kind == yaml.MappingNode:
		object := map[string]json.RawMessage{}
		for _, e := range d.entries(field, node) {
			d.lines[child(field, e.key.Value)] = e.key.Line
			object[e.key.Value] = d.toJSON(child(field, e.key.Value), e.value)
		}
		value = object
	case node.Kind == yaml.SequenceNode:
		list := []json.RawMessage{}
		for i, inner := range node.Content {
			d.lines[item(field, i)] = inner.Line
			list = append(list, d.toJSON(item(field, i), inner))
		}
		value = list
	case node.ShortTag() == "!!timestamp" || node.Decode(&value) != nil:
		value = node.Value
	case node.Style == 0 && node.ShortTag() == "!!str":
		if truth, err := parseBool(node.Value); err == nil {
			value = truth
		}
	}
	encoded, err := json.Marshal(value)
	if err != nil {
		d.add(field, fmt.Sprintf("%q has no JSON form", node.Value), "quote it")
		return json.RawMessage("null")
	}
	return encoded
}
