package manifest

import (
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/builder/builder/pkg/config"
	"github.com/builder/builder/pkg/imageref"
)

var shellName = regexp.MustCompile(`^((ba|da|a|z|k)?sh|-[a-z]*c)$`)

// adviseOnVariables finds ${NAME} in commands that no shell runs.
func (o *Object) adviseOnVariables() (warnings config.Problems) {
	_ = o.eachPod(func(_ tree, p pod) {
		for _, c := range p.containers() {
			words := slices.Concat(c.Command, c.Args)
			// With no command, a first -c goes to the image's own shell.
			if slices.ContainsFunc(words, func(word string) bool {
				return shellName.MatchString(path.Base(word)) && (word[0] != '-' || len(c.Command) == 0 && word == words[0])
			}) {
				continue
			}
			_, shellOnly := config.Variables(strings.Join(words, " "))
			for _, spelling := range shellOnly {
				if strings.HasPrefix(spelling[0], "${") {
					warnings = append(warnings, o.problem(spelling[0], "no shell runs this, and Kubernetes never expands "+spelling[0], "write "+spelling[1]))
				}
			}
		}
	})
	return warnings
}

// adviseOnImages finds the images that an operator is told of, and no pool carries.
func (o *Object) adviseOnImages(embedded map[imageref.Ref]bool) (warnings config.Problems) {
	advise := func(key string, value any) {
		typed, _ := value.(string)
		isLikely := key == "image" || strings.Contains(strings.ToLower(key), "image") && strings.Contains(typed, "/") || fullReference.MatchString(typed)
		if !isLikely || !strings.Contains(path.Base(typed), ":") {
			return
		}
		if ref, err := imageref.Parse(typed); err == nil && !embedded[ref] {
			warnings = append(warnings, o.problem(typed, "it names "+typed+" outside a pod, so that image is not embedded", "add it to `images` if something will run it"))
		}
	}
	walk(o.tree, func(part tree) {
		for _, key := range slices.Sorted(maps.Keys(part)) {
			advise(key, part[key])
		}
		if variable, named := part["name"].(string); named {
			advise(variable, part["value"])
		}
		arguments, _ := part["args"].([]any)
		for _, argument := range arguments {
			flag, value, _ := strings.Cut(fmt.Sprint(argument), "=")
			advise(flag, value)
		}
	})
	return warnings
}

// adviseOnPodRange finds a pod network that keeps a range of its own.
func (o *Object) adviseOnPodRange(c *config.Config) (warnings config.Problems) {
	ranges := config.Texts(c.Networking.PodRanges())
	advise := func(value any) {
		if cidr, _ := value.(string); cidr != "" && !slices.Contains(ranges, cidr) {
			warnings = append(warnings, o.problem(cidr, fmt.Sprintf("its pod range %s is not networking.clusterNetwork (%s)", cidr, strings.Join(ranges, ", ")), "make the two agree"))
		}
	}
	walk(o.tree, func(part tree) {
		advise(part["cluster-pool-ipv4-cidr"])
		advise(part["cluster-pool-ipv6-cidr"])
		if part["name"] == "CALICO_IPV4POOL_CIDR" || part["name"] == "CALICO_IPV6POOL_CIDR" {
			advise(part["value"])
		}
		walk(part["ipPools"], func(pool tree) { advise(pool["cidr"]) })
		var flannel struct{ Network, IPv6Network string }
		if text, found := part["net-conf.json"].(string); found && json.Unmarshal([]byte(text), &flannel) == nil {
			advise(flannel.Network)
			advise(flannel.IPv6Network)
		}
	})
	return warnings
}
