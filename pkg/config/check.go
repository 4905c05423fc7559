package config

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/builder/builder/pkg/assetdir"
	"github.com/builder/builder/pkg/nodeos"
)

// checker validates a Config, and settles the spelling of each value.
type checker struct {
	*report
	*Config
	dir assetdir.Dir
}

func (c checker) check() {
	if c.required("apiVersion", c.APIVersion, "add `apiVersion: v1`") {
		c.oneOf("apiVersion", c.APIVersion, "v1")
	}
	if c.required("metadata.name", c.Metadata.Name, "name the cluster, as in `metadata: {name: demo}`") {
		c.label("metadata.name", c.Metadata.Name, 63)
	}
	if c.BaseDomain = normalHost(c.BaseDomain); c.BaseDomain != "" && !isDNSName(c.BaseDomain) {
		c.add("baseDomain", fmt.Sprintf("%q is not a DNS name", c.BaseDomain), "write a domain such as example.internal")
	}
	c.oneOf("platform", c.Platform, slices.Concat(layer2Platforms, routedPlatforms)...)
	if c.oneOf("os.name", c.OS.Name, nodeos.Flatcar, nodeos.FedoraCoreOS) {
		c.oneOf("os.channel", c.OS.Channel, nodeos.ByName(c.OS.Name).Channels...)
	}
	c.checkSSHKeys()
	c.checkServer()
	c.checkKubernetes()
	c.checkNetworking()
	c.checkPools()
	c.checkHosts()
	c.checkVIP()
	c.checkManifests()
	c.checkCloudProvider()
	c.checkImages("images", c.Images)
	c.checkMirrors()
	c.checkPullSecret()
	c.checkProxy()
	c.checkTrustBundle()
	c.checkNTPServers()
}

func (c checker) warn(field, message, fix string) {
	c.Warnings = append(c.Warnings, c.problem(field, message, fix))
}

func (c checker) required(field, value, fix string) bool {
	if value == "" {
		c.add(field, "required", fix)
	}
	return value != ""
}

func (c checker) oneOf(field, value string, allowed ...string) bool {
	found := slices.Contains(allowed, value)
	if !found {
		c.add(field, fmt.Sprintf("%q is not supported", value), "use "+strings.Join(allowed, " or "))
	}
	return found
}

var dnsLabel = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`)

func (c checker) label(field, value string, longest int) {
	if !dnsLabel.MatchString(value) || len(value) > longest {
		c.add(field, fmt.Sprintf("%q is not a valid name", value),
			fmt.Sprintf("use up to %d lower-case letters, digits and inner hyphens", longest))
	}
}

func normalHost(host string) string { return strings.TrimSuffix(strings.ToLower(host), ".") }

// isDNSName refuses a numeric last label: 192.0.2.300 is a mistyped address.
func isDNSName(name string) bool {
	labels := strings.Split(name, ".")
	_, err := strconv.Atoi(labels[len(labels)-1])
	return err != nil && len(name) <= 253 &&
		!slices.ContainsFunc(labels, func(label string) bool { return len(label) > 63 || !dnsLabel.MatchString(label) })
}

func isHost(host string) bool {
	address, err := netip.ParseAddr(host)
	return err == nil && address.Zone() == "" && !address.IsUnspecified() || isDNSName(host)
}

// parseURL accepts a URL of a host, an optional port and a path, and no more.
func parseURL(text string, schemes ...string) (*url.URL, bool) {
	parsed, err := url.Parse(text)
	if err != nil || !slices.Contains(schemes, parsed.Scheme) || !isHost(normalHost(parsed.Hostname())) ||
		parsed.User != nil || strings.ContainsAny(text, "?# ") || strings.HasSuffix(parsed.Host, ":") {
		return nil, false
	}
	if port, err := strconv.ParseUint(parsed.Port(), 10, 16); parsed.Port() != "" && (err != nil || port == 0) {
		return nil, false
	}
	parsed.Host = strings.ToLower(parsed.Host)
	parsed.Path = strings.TrimRight(parsed.Path, "/")
	return parsed, true
}

// parseHostPort accepts a host with an optional port, or its https URL.
func parseHostPort(text, defaultPort string) (string, bool) {
	if address, err := netip.ParseAddr(text); err == nil {
		text = net.JoinHostPort(address.String(), defaultPort)
	}
	parsed, ok := parseURL(withScheme(text), "https")
	if !ok || parsed.Path != "" {
		return text, false
	}
	return net.JoinHostPort(normalHost(parsed.Hostname()), cmp.Or(parsed.Port(), defaultPort)), true
}

func (c checker) checkServer() {
	if parsed, ok := parseURL(c.Server.NodeImageURL, "http", "https"); ok {
		c.Server.NodeImageURL = strings.TrimRight(parsed.String(), "/")
	} else if c.Server.NodeImageURL != "" {
		c.add("server.nodeImageURL", "this is not the http or https URL of a folder", "write it as https://files.example.internal/demo/, with no password or query")
	}
	const fix = "give the address at which nodes reach this machine, as in https://192.0.2.1:22623"
	if !c.required("server.url", c.Server.URL, fix) {
		return
	}
	parsed, ok := parseURL(c.Server.URL, "https")
	if !ok || parsed.Path != "" {
		c.add("server.url", "this is not an https URL of a host and a port alone", fix)
		return
	}
	c.Server.URL = parsed.String()
}

func (c checker) checkSSHKeys() {
	if strings.Contains(c.SSHKey, "PRIVATE KEY") {
		c.add("sshKey", "this is a private key", "paste the content of its .pub file instead")
		return
	}
	for i, line := range strings.Split(c.SSHKey, "\n") {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' || slices.Contains(c.SSHKeys, line) {
			continue
		}
		_, comment, _, _, err := ssh.ParseAuthorizedKey([]byte(line))
		if err != nil {
			c.add("sshKey", fmt.Sprintf("its line %d is not an SSH public key", i+1), "paste the content of a .pub file, one key a line")
		} else if _, _, _, _, err := ssh.ParseAuthorizedKey([]byte(comment)); err == nil {
			c.add("sshKey", "YAML has folded several keys into one line", "write `sshKey: |` and one key a line below it")
		}
		c.SSHKeys = append(c.SSHKeys, line)
	}
}
