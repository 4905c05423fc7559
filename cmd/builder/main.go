// Builder turns one install-config.yaml into an offline Kubernetes cluster on
// Flatcar or Fedora CoreOS.
package main

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/builder/builder/pkg/config"
)

func main() { os.Exit(run()) }

func run() int {
	// A short run then hardly collects at all, and a long one stays small.
	if os.Getenv("GOGC")+os.Getenv("GOMEMLIMIT") == "" {
		debug.SetGCPercent(400)
		debug.SetMemoryLimit(192 << 20)
	}
	command, err := newRoot().ExecuteC()
	if err == nil {
		return 0
	}
	failed, ran := errors.AsType[failure](err)
	if !ran || errors.As(err, new(usageError)) {
		fmt.Fprintf(os.Stderr, "builder: %v\nSee `%s --help`.\n", err, command.CommandPath())
		return 2
	}
	problems, others := config.ProblemsIn(failed.error)
	if problems != nil {
		fmt.Fprintln(os.Stderr, problems)
	}
	if others != nil {
		fmt.Fprintln(os.Stderr, "builder:", others)
	}
	return 1
}

// failure is an error of a command that ran. Cobra's own are wrong usage.
type failure struct{ error }

func (f failure) Unwrap() error { return f.error }

// usageError is wrong usage that only the command can tell.
type usageError struct{ error }

// leaf completes a command that does something.
func leaf(command *cobra.Command, do func(command *cobra.Command, args []string) error) *cobra.Command {
	if command.Args == nil {
		command.Args = cobra.NoArgs
	}
	command.RunE = func(command *cobra.Command, args []string) error {
		if err := do(command, args); err != nil {
			return failure{err}
		}
		return nil
	}
	return command
}

// group returns a command that only holds others.
func group(use, short string, commands ...*cobra.Command) *cobra.Command {
	command := &cobra.Command{Use: use, Short: short, Args: cobra.ArbitraryArgs, SuggestionsMinimumDistance: 2}
	command.AddCommand(commands...)
	command.RunE = func(command *cobra.Command, args []string) error {
		if len(args) == 0 {
			fmt.Fprint(os.Stderr, command.UsageString(), "\n")
			return errors.New("name one of these commands")
		}
		if similar := command.SuggestionsFor(args[0]); len(similar) > 0 {
			return fmt.Errorf("unknown command %q; did you mean %s?", args[0], similar[0])
		}
		return fmt.Errorf("unknown command %q", args[0])
	}
	return command
}
