package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/builder/builder/assets"
	"github.com/builder/builder/graph"
	"github.com/builder/builder/pkg/assetdir"
	"github.com/builder/builder/pkg/config"
	"github.com/builder/builder/pkg/secrets"
)

func (a *app) validateCommand() *cobra.Command {
	return a.outputFlag(leaf(&cobra.Command{
		Use: "validate", Short: "Report every problem in install-config.yaml and the files that it names, with no network",
		Example: "  builder validate --dir edge-1",
	}, func(command *cobra.Command, _ []string) error {
		a.ShowWarnings = true
		wired, err := a.wire()
		if err == nil {
			err = wired.Validate(command.Context())
		}
		if problems, _ := config.ProblemsIn(err); a.json && (problems != nil || err == nil) {
			return cmp.Or(printJSON(append(config.Problems{}, problems...)), err)
		}
		if err == nil {
			a.Display.Printf("%s is valid.", a.Dir.Path(assetdir.InstallConfig))
		}
		return err
	}))
}

func (a *app) graphCommand() *cobra.Command {
	return leaf(&cobra.Command{
		Use: "graph", Short: "Print the asset graph as DOT; with a config, mark what is stale",
		Example: "  builder graph | dot -Tsvg > graph.svg",
	}, func(command *cobra.Command, _ []string) error {
		err := a.loadConfig()
		example := errors.Is(err, config.ErrMissing)
		if example {
			_, a.Config, err = config.Example.Render(a.Dir)
		}
		if err != nil {
			return err
		}
		wired, err := a.wire()
		if err == nil && !example {
			_, err = wired.Plan(command.Context(), assets.Targets...)
		}
		if err == nil {
			_, err = fmt.Print(wired.DOT())
		}
		return err
	})
}

type plan struct {
	Steps        []graph.Step     `json:"steps"`
	Certificates []secrets.Expiry `json:"certificates"`
}

func (a *app) planCommand() *cobra.Command {
	return a.outputFlag(a.poolFlag(leaf(&cobra.Command{
		Use: "plan [ignition-configs | manifests | images]", Short: "Show what would be rebuilt and why, and what expires when",
		Example:   "  builder plan\n  builder plan images --pool compute -o json",
		ValidArgs: assets.Targets, Args: cobra.MatchAll(cobra.MaximumNArgs(1), cobra.OnlyValidArgs),
	}, func(command *cobra.Command, args []string) error {
		wired, err := a.wire()
		if err != nil {
			return err
		}
		result := plan{Certificates: []secrets.Expiry{}}
		if result.Steps, err = wired.Plan(command.Context(), append(args, assets.IgnitionConfigs)[0]); err != nil {
			return err
		}
		if s, err := secrets.Load(a.Dir); err == nil {
			result.Certificates = s.Expiries
		}
		if a.json {
			return printJSON(result)
		}
		return result.print()
	})))
}

func (p plan) print() error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	if len(p.Steps) == 0 {
		fmt.Fprintln(table, "Everything is up to date.")
	} else {
		fmt.Fprintln(table, "TO BUILD\tWHY")
	}
	for _, step := range p.Steps {
		fmt.Fprintf(table, "%s\t%s\n", step.Asset, step.Reason)
	}
	if len(p.Certificates) > 0 {
		fmt.Fprintln(table, "\nCERTIFICATE\tEXPIRES")
	}
	for _, certificate := range p.Certificates {
		fmt.Fprintf(table, "%s\t%s\n", certificate.Name, certificate.Expires.Format(time.DateOnly))
	}
	return table.Flush()
}
