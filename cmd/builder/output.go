package main

import (
	"encoding/json"
	"errors"
	"os"

	"github.com/spf13/cobra"
)

// outputFlag lets a listing command take -o json.
func (a *app) outputFlag(command *cobra.Command) *cobra.Command {
	command.Flags().VarP((*outputFormat)(&a.json), "output", "o", "text or json")
	return command
}

// outputFormat is true for JSON.
type outputFormat bool

func (o *outputFormat) Type() string { return "format" }

func (o *outputFormat) String() string {
	if *o {
		return "json"
	}
	return "text"
}

func (o *outputFormat) Set(name string) error {
	if *o = name == "json"; name != o.String() {
		return errors.New("use text or json")
	}
	return nil
}

func printJSON[T any](value T) error {
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
