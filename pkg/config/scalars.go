package config

import (
	"errors"
	"net"
	"net/netip"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// The decoder words these parsers' failures itself.
var errNotValid = errors.New("not valid")

func parseBool(text string) (value bool, err error) {
	err = (&yaml.Node{Kind: yaml.ScalarNode, Value: text}).Decode(&value)
	return value, err
}

// parseAddress takes empty text for no address.
func parseAddress(text string) (address netip.Addr, err error) {
	if err = address.UnmarshalText([]byte(text)); err == nil && (address.Zone() != "" || address.IsUnspecified() || address.IsMulticast()) {
		err = errNotValid
	}
	return address.Unmap(), err
}

func parseMAC(text string) (MAC, error) {
	address, err := net.ParseMAC(text)
	if err != nil || len(address) != 6 || address[0]&1 != 0 || address.String() == "00:00:00:00:00:00" {
		return "", errNotValid
	}
	return MAC(address.String()), nil
}

// parseTaint reads kubectl's KEY=VALUE:EFFECT, and leaves faults to the check.
func parseTaint(text string) (taint Taint) {
	text, taint.Effect, _ = strings.Cut(strings.TrimSpace(text), ":")
	taint.Key, taint.Value, _ = strings.Cut(text, "=")
	return taint
}

var flagPattern = regexp.MustCompile(`^--?([a-zA-Z][-\w.]*)(=(.*))?$`)

// parseFlag wants the hyphens: what lacks them is the second half of a flag that was split.
func parseFlag(text string) (Flag, error) {
	parts := flagPattern.FindStringSubmatch(text)
	switch {
	case parts == nil:
		return Flag{}, errNotValid
	case parts[2] == "":
		parts[3] = "true"
	}
	// Kubernetes reads an underscore in a flag's name as a hyphen.
	return Flag{strings.ReplaceAll(parts[1], "_", "-"), parts[3]}, nil
}
