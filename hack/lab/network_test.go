//go:build lab

package lab

import (
	"fmt"
	"net"
	"strings"
	"testing"
)

func staticHost(name string, number int, addresses string) string {
	return fmt.Sprintf(`hosts: [{name: %s, mac: "52:54:00:00:00:%02x", mtu: 1400, addresses: [%s]}]`, name, number, strings.ReplaceAll(addresses, "N", fmt.Sprint(number)))
}

func TestStaticAddressesWithNoDefaultRoute(t *testing.T) {
	const both = `192.0.2.N/24, "2001:db8::N/64"`
	for _, test := range []struct{ name, os, server, endpoint, services, addresses, primary string }{
		{"dual stack with networkd", "flatcar", "", "endpoint: 192.0.2.10", `10.96.0.0/12, "fd00:10:96::/112"`, both, "192.0.2."},
		{"IPv6 first with NetworkManager", "fcos", "", `endpoint: "2001:db8::10"`, `"fd00:10:96::/112", 10.96.0.0/12`, both, "2001:db8::"},
		{"IPv6 alone behind kube-vip", "flatcar", `url: "https://[2001:db8::1]:22623"`, `vip: "2001:db8::5"`, `"fd00:10:96::/112"`, `"2001:db8::N/64"`, "2001:db8::"},
	} {
		t.Run(test.name, func(t *testing.T) {
			c := newCluster(t, shape{os: test.os, controlPlanes: 1, compute: 1, server: test.server, kubernetes: test.endpoint,
				inControlPlane: staticHost("cp-1", 10, test.addresses), inCompute: staticHost("node-1", 20, test.addresses),
				extra: "networking: {serviceNetwork: [" + test.services + "]}"})
			controlPlane, compute := c.newHost("cp-1", "control-plane", 10), c.newHost("node-1", "compute", 20)
			controlPlane.address, compute.address = test.primary+"10", test.primary+"20"
			for _, m := range []*machine{controlPlane, compute} {
				m.static = true
				m.boot()
			}
			if strings.HasPrefix(test.endpoint, "vip") {
				eventually(t, "kubeadm init is killed once the shared address is up",
					controlPlane.says("ip address | grep -q 2001:db8::5/ && kill -9 $(pgrep -x kubeadm) && [ ! -e /var/lib/builder/done ] && echo killed", "killed"))
			}
			c.awaitInstall(controlPlane, compute)
			c.deploy(controlPlane, compute)
			c.awaitTraffic()
			pods := strings.Fields(run(t, c.kubectl("get", "pod", "web", "-o", "jsonpath={.status.podIPs[*].ip}")))
			run(t, c.kubectl("patch", "service", "web", "-p", `{"spec": {"ipFamilyPolicy": "PreferDualStack"}}`))
			services := strings.Fields(run(t, c.kubectl("get", "service", "web", "-o", "jsonpath={.spec.clusterIPs[*]}")))
			if families := strings.Count(test.services, "/"); len(pods) != families || len(services) != families {
				t.Fatalf("the pod has %v and its Service %v, in a cluster of %d families", pods, services, families)
			}
			for i := range pods {
				for _, target := range []string{net.JoinHostPort(pods[i], "8080"), net.JoinHostPort(services[i], "80")} {
					eventually(t, "a pod reaches "+target, prints("web", c.inClient("timeout 3 wget -qO- http://"+target+"/")))
					eventually(t, "its node does too", compute.says("curl -sS --max-time 3 http://"+target+"/", "web"))
				}
			}
			for _, m := range []*machine{controlPlane, compute} {
				check(t, m.says("echo defaults=$(ip -4 route show default)$(ip -6 route show default), mtu=$(</sys/class/net/eth0/mtu)", "defaults=, mtu=1400")())
			}

			compute.cutPower()
			compute.boot()
			c.awaitTraffic()
		})
	}
}
