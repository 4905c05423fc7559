//go:build ignore

// Vcenter runs VMware's vCenter simulator with a VM for each lab machine.
// parts.sh builds it in the module of the vSphere controller manager.
//
//	vcenter HOST:PORT CERT KEY USER PASSWORD NAME=ADDRESS...
package main

import (
	"crypto/tls"
	"log"
	"net/url"
	"os"
	"strings"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/types"
)

func main() {
	pair, err := tls.LoadX509KeyPair(os.Args[2], os.Args[3])
	if err != nil {
		log.Fatal(err)
	}
	model := simulator.VPX()
	if err := model.Create(); err != nil {
		log.Fatal(err)
	}
	for i, machine := range os.Args[6:] {
		name, address, _ := strings.Cut(machine, "=")
		guest := model.Map().All("VirtualMachine")[i].(*simulator.VirtualMachine).Guest
		guest.HostName = name
		guest.Net = []types.GuestNicInfo{{Network: "VM Network", DeviceConfigId: 4000, IpAddress: []string{address}}}
	}
	model.Service.Listen = &url.URL{Host: os.Args[1], User: url.UserPassword(os.Args[4], os.Args[5])}
	model.Service.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	model.Service.NewServer()
	select {}
}
