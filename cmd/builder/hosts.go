package main

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/builder/builder/pkg/assetdir"
	"github.com/builder/builder/pkg/hosts"
)

func (a *app) hostsCommand() *cobra.Command {
	list := leaf(&cobra.Command{
		Use: "list", Short: "Show who has joined, and how far the others have come",
		Example: "  builder hosts list\n  builder hosts list -o json",
	}, func(*cobra.Command, []string) error {
		if err := a.loadConfig(); err != nil {
			return err
		}
		all, err := hosts.List(a.Dir, a.Config)
		if err != nil {
			return err
		} else if a.json {
			return printJSON(all)
		}
		return printHosts(all)
	})
	reset := a.hostCommand("reset", "Allow a machine to be installed again", func(command *cobra.Command, name string) error {
		canJoin, err := hosts.Reset(command.Context(), a.Dir, name, a.Now())
		if err != nil {
			return err
		}
		a.Display.Printf("%s may be installed again: wipe it, and boot it while `builder serve` runs.", name)
		if !canJoin {
			a.Display.Printf("No control plane is left for it to join, and it will found no second cluster. To start anew, wipe every machine and remove %s.", a.Dir.Path(assetdir.ClusterState))
		}
		return nil
	})
	remove := a.hostCommand("remove", "Delete a dead machine's Node and etcd member, unless that would break quorum", func(command *cobra.Command, name string) error {
		removed, err := hosts.Remove(command.Context(), a.Dir, a.Config, name, a.Now())
		for _, part := range removed {
			a.Display.Printf("%s: removed %s", name, part)
		}
		return err
	})
	return group("hosts", "List, reset and remove the cluster's machines", a.outputFlag(list), reset, remove)
}

func (a *app) hostCommand(verb, short string, do func(command *cobra.Command, name string) error) *cobra.Command {
	return leaf(&cobra.Command{Use: verb + " NAME", Short: short, Example: "  builder hosts " + verb + " cp-2", Args: cobra.ExactArgs(1)},
		func(command *cobra.Command, args []string) error {
			if err := a.loadConfig(); err != nil {
				return err
			}
			return do(command, strings.ToLower(args[0]))
		})
}

func printHosts(all []hosts.Host) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tPOOL\tMAC\tADDRESS\tUPDATED\tSTAGE")
	for _, host := range all {
		address, _ := host.Address.MarshalText()
		updated := "-"
		if !host.Updated.IsZero() {
			updated = host.Updated.Local().Format(time.DateTime)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", host.Name, host.Pool, cmp.Or(host.MAC, "-"), cmp.Or(string(address), "-"),
			updated, strings.TrimSpace(host.Stage+" "+host.Detail))
	}
	return table.Flush()
}
