package graph

import (
	"fmt"
	"slices"
	"strings"
)

var dotStyles = map[kind]string{
	computed: `style="rounded,filled", fillcolor="#f4f4f4"`,
	stored:   `style=filled, fillcolor="#dbe9f6"`,
	target:   `shape=octagon, style="filled,bold", fillcolor="#dcefd9"`,
}

const dotStale = `style=filled, fillcolor="#ffd9a0"`

var dotEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", "", "&", "&amp;")

func dotString(text string) string { return `"` + dotEscaper.Replace(text) + `"` }

// DOT draws the graph for Graphviz; after Plan, it marks what is stale. An edge
// that a longer path implies is left out.
func (g *Graph) DOT() string {
	var out strings.Builder
	out.WriteString("digraph assets {\n" +
		"  graph [fontname=Helvetica, fontsize=11, nodesep=0.25, ranksep=0.4, labelloc=b,\n" +
		`    label="\ngrey: computed on every run    blue: kept on disk    orange: stale    green: target"]` + "\n" +
		"  node [fontname=Helvetica, fontsize=11, shape=box, color=\"#666666\"]\n" +
		"  edge [color=\"#666666\", arrowsize=0.7]\n")
	ancestors := map[*node]map[*node]bool{}
	for _, n := range g.nodes {
		attributes := dotStyles[n.kind]
		if n.kind == stored && n.stale != "" {
			attributes = dotStale + ", label=" + dotString(n.name+"\n(stale)") + ", tooltip=" + dotString(n.stale)
		}
		fmt.Fprintf(&out, "  %s [%s]\n", dotString(n.name), attributes)

		parents := slices.Concat(n.parents, n.buildParents)
		implied := map[*node]bool{}
		for _, parent := range parents {
			for ancestor := range ancestors[parent] {
				implied[ancestor] = true
			}
		}
		for _, parent := range parents {
			if !implied[parent] {
				fmt.Fprintf(&out, "  %s -> %s\n", dotString(parent.name), dotString(n.name))
			}
			implied[parent] = true
		}
		ancestors[n] = implied
	}
	return out.String() + "}\n"
}
