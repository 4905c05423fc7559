package config

import (
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v3"
)

// maxValues bounds what aliases may expand to.
const maxValues = 1_000_000

// decoder fills a Config from YAML. Unlike the library's, it goes on after a
// fault, and knows each field's name and line.
type decoder struct{ *report }

func decodeConfig(r *report, root *yaml.Node, config *Config) error {
	budget := maxValues
	if !withinBudget(root, &budget, 0) {
		return Problems{r.problem("", "its aliases expand to more than a million values, or to themselves", "use fewer aliases")}
	}
	decoder{r}.value("", root, reflect.ValueOf(config).Elem())
	return nil
}

func withinBudget(node *yaml.Node, budget *int, depth int) bool {
	if *budget--; *budget < 0 || depth > 100 {
		return false
	}
	return !slices.ContainsFunc(unalias(node).Content, func(inner *yaml.Node) bool { return !withinBudget(inner, budget, depth+1) })
}

func unalias(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

func (d decoder) value(field string, node *yaml.Node, into reflect.Value) {
	if node = unalias(node); isNull(node) {
		delete(d.lines, field)
		return
	}
	switch target := into.Addr().Interface().(type) {
	case *Patch:
		d.patch(field, node, target)
	case *Labels:
		d.labels(field, node, target)
	case *Path:
		d.value(field, node, reflect.ValueOf(&target.Name).Elem())
		target.Place = Place{d.problem(field, "", "")}
	case *ExtraArgs:
		d.fields(field, node, into)
		target.Place = Place{d.problem(field, "", "")}
	case *Manifests:
		if node.Kind == yaml.ScalarNode {
			d.value(field, node, reflect.ValueOf(&target.Path).Elem())
		} else {
			d.fields(field, node, into)
		}
	case *Taint:
		if node.Kind == yaml.ScalarNode {
			*target = parseTaint(node.Value)
		} else {
			d.fields(field, node, into)
		}
	case *Gateways:
		if node.Kind == yaml.ScalarNode {
			node = &yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{node}}
		}
		d.list(field, node, into)
	case *Flag:
		*target = scalar(d, field, node, parseFlag, "it as one entry, --NAME=VALUE, in quotes if it has a comma")
	case *MAC:
		*target = scalar(d, field, node, parseMAC, `a network card's address such as "52:54:00:00:00:10"`)
	case *netip.Addr:
		*target = scalar(d, field, node, parseAddress, "an IP address such as 192.0.2.1, with no prefix length")
	case *netip.Prefix:
		*target = scalar(d, field, node, netip.ParsePrefix, "a CIDR: an address, a slash and a prefix length")
	case *time.Duration:
		*target = scalar(d, field, node, time.ParseDuration, "a duration such as 0s, 90m or 720h")
	case *int:
		*target = scalar(d, field, node, strconv.Atoi, "a whole number")
	case *bool:
		*target = scalar(d, field, node, parseBool, "true or false")
	default:
		switch into.Kind() {
		case reflect.Struct:
			d.fields(field, node, into)
		case reflect.Slice:
			d.list(field, node, into)
		default:
			into.SetString(scalar(d, field, node, func(text string) (string, error) { return text, nil }, "it as text, in quotes if it has brackets or a colon"))
		}
	}
}

func scalar[T any](d decoder, field string, node *yaml.Node, parse func(string) (T, error), wanted string) (value T) {
	if node.Kind != yaml.ScalarNode {
		d.add(field, "a list or mapping cannot stand here", "write "+wanted)
		return value
	}
	value, err := parse(strings.TrimSpace(node.Value))
	if err != nil {
		d.add(field, fmt.Sprintf("%q is not valid", node.Value), "write "+wanted)
	}
	return value
}

func (d decoder) labels(field string, node *yaml.Node, into *Labels) {
	if node.Kind != yaml.MappingNode {
		d.add(field, "this must be a mapping", "write it as {KEY: VALUE}")
		return
	}
	*into = Labels{}
	for _, e := range d.entries(field, node) {
		var value string
		d.lines[child(field, e.key.Value)] = e.key.Line
		d.value(child(field, e.key.Value), e.value, reflect.ValueOf(&value).Elem())
		(*into)[e.key.Value] = value
	}
}

func (d decoder) list(field string, node *yaml.Node, into reflect.Value) {
	if node.Kind != yaml.SequenceNode {
		d.add(field, "this must be a list", "start each entry with `- `, or write [a, b]")
		return
	}
	into.Set(reflect.MakeSlice(into.Type(), len(node.Content), len(node.Content)))
	for i, entry := range node.Content {
		d.lines[item(field, i)] = entry.Line
		if isNull(unalias(entry)) {
			d.add(item(field, i), "this entry is empty", "fill it in or remove it")
			continue
		}
		d.value(item(field, i), entry, into.Index(i))
	}
}

func (d decoder) fields(field string, node *yaml.Node, into reflect.Value) {
	var names []string // by index: the tagged fields come first in each struct
	for declared := range into.Type().Fields() {
		if name := declared.Tag.Get("yaml"); name != "" {
			names = append(names, name)
		}
	}
	if node.Kind != yaml.MappingNode {
		d.add(field, "this must be a mapping", "give it the fields "+strings.Join(names, ", "))
		return
	}
	for _, entry := range d.entries(field, node) {
		name := child(field, entry.key.Value)
		d.lines[name] = entry.key.Line
		if index := slices.Index(names, entry.key.Value); index >= 0 {
			d.value(name, entry.value, into.Field(index))
		} else {
			d.problems = append(d.problems, d.problem(name, "unknown field", suggest(entry.key.Value, names)))
		}
	}
}

type entry struct{ key, value *yaml.Node }

// entries returns a mapping's own entries, then those that `<<` merges in.
func (d decoder) entries(field string, node *yaml.Node) []entry {
	var own, merged []entry
	seen := map[string]int{}
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := pair[0], pair[1]
		switch {
		case key.ShortTag() == "!!merge":
			sources := []*yaml.Node{value}
			if value.Kind == yaml.SequenceNode {
				sources = value.Content
			}
			for _, source := range sources {
				if source = unalias(source); source.Kind != yaml.MappingNode {
					d.add(child(field, "<<"), "only mappings can be merged", "name a mapping's anchor")
					continue
				}
				merged = append(merged, d.entries(field, source)...)
			}
		case seen[key.Value] != 0:
			d.problems = append(d.problems, Problem{d.file, key.Line, child(field, key.Value),
				fmt.Sprintf("already set on line %d", seen[key.Value]), "keep one of the two"})
		default:
			seen[key.Value] = key.Line
			own = append(own, entry{key, value})
		}
	}
	for _, e := range merged {
		if seen[e.key.Value] == 0 {
			seen[e.key.Value] = e.key.Line
			own = append(own, e)
		}
	}
	return own
}

func suggest(typed string, names []string) string {
	distance := func(name string) int {
		return levenshtein.ComputeDistance(strings.ToLower(typed), strings.ToLower(name))
	}
	closest := slices.MinFunc(names, func(a, b string) int { return distance(a) - distance(b) })
	if distance(closest) <= max(1, len(closest)/3) {
		return "did you mean " + closest + "?"
	}
	return "remove it, or use one of " + strings.Join(names, ", ")
}
