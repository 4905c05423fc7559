package config

import (
	"fmt"
	"net/netip"
	"strings"

	"github.com/builder/builder/pkg/imageref"
)

// Pool is a set of machines that boot one config.
type Pool struct {
	Name             string         `yaml:"name"`
	Replicas         int            `yaml:"replicas"`
	Architecture     string         `yaml:"architecture"`
	Labels           Labels         `yaml:"labels"`
	Taints           []Taint        `yaml:"taints"`
	Images           []imageref.Ref `yaml:"images"`
	Butane           []Path         `yaml:"butane"`
	ContainerdConfig string         `yaml:"containerdConfig"`
	Hosts            []Host         `yaml:"hosts"`
}

// Host is a machine that its pool's config knows by MAC.
type Host struct {
	Name        string         `yaml:"name"`
	MAC         MAC            `yaml:"mac"`
	Addresses   []netip.Prefix `yaml:"addresses"`
	Gateway     Gateways       `yaml:"gateway"`
	Nameservers []netip.Addr   `yaml:"nameservers"`
	VLAN        int            `yaml:"vlan"`
	MTU         int            `yaml:"mtu"`
	Bond        Bond           `yaml:"bond"`
}

// MAC is spelt in lower case with colons, as Linux does.
type MAC string

// Gateways has at most one address of each family.
type Gateways []netip.Addr

// Bond has no MACs on a host without one.
type Bond struct {
	MACs []MAC  `yaml:"macs"`
	Mode string `yaml:"mode"`
}

// The pools' own names, and the older ones that mean the same.
const (
	ControlPlane = "control-plane"
	Compute      = "compute"
	Master       = "master"
	Worker       = "worker"
)

func canonicalPool(name string) string {
	switch name {
	case Master:
		return ControlPlane
	case Worker:
		return Compute
	}
	return name
}

// IsControlPlane tells whether the pool's machines run the control plane.
func (p Pool) IsControlPlane() bool { return p.Name == ControlPlane }

// Pools returns the control plane, then the compute pools.
func (c *Config) Pools() []Pool { return append([]Pool{c.ControlPlane}, c.Compute...) }

// Pool finds a pool by name or alias. Where no pool is named compute, that name
// means the first compute pool.
func (c *Config) Pool(name string) (Pool, error) {
	canonical := canonicalPool(name)
	var names []string
	for _, pool := range c.Pools() {
		if pool.Name == canonical {
			return pool, nil
		}
		names = append(names, pool.Name)
	}
	if canonical == Compute && len(c.Compute) > 0 {
		return c.Compute[0], nil
	}
	return Pool{}, fmt.Errorf("there is no pool %q; the pools are %s", name, strings.Join(names, ", "))
}

// Aliases returns which of the older names mean pool.
func (c *Config) Aliases(pool Pool) []string {
	var aliases []string
	for _, alias := range []string{Master, Worker} {
		if meant, err := c.Pool(alias); err == nil && meant.Name == pool.Name {
			aliases = append(aliases, alias)
		}
	}
	return aliases
}

// ComputeReplicas counts the machines that are there for workloads alone.
func (c *Config) ComputeReplicas() (count int) {
	for _, pool := range c.Compute {
		count += pool.Replicas
	}
	return count
}
