package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/builder/builder/pkg/assetdir"
	"github.com/builder/builder/pkg/readiness"
	"github.com/builder/builder/pkg/shell"
)

func (a *app) waitCommand() *cobra.Command {
	var timeout time.Duration
	complete := leaf(&cobra.Command{
		Use: "install-complete", Short: "Wait until every pool's nodes are Ready and the add-ons run",
		Example: "  builder wait-for install-complete --timeout 10m",
	}, func(command *cobra.Command, _ []string) error {
		if err := a.loadConfig(); err != nil {
			return err
		}
		ctx, stop := interruptible(command)
		defer stop()
		ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("gave up after %s", timeout))
		defer cancel()
		if err := readiness.Wait(ctx, a.Dir, a.Config, a.Display); err != nil {
			return err
		}
		a.Display.Printf("The cluster is installed. Try:\n  kubectl --kubeconfig %s get nodes", shell.Quote(a.Dir.Path(assetdir.Kubeconfig)))
		return nil
	})
	complete.Flags().DurationVar(&timeout, "timeout", 40*time.Minute, "give up after this long")
	return group("wait-for", "Wait for the cluster", complete)
}
