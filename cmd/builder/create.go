package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/builder/builder/assets"
	"github.com/builder/builder/pkg/config"
)

func (a *app) createCommand() *cobra.Command {
	return group("create", "Make the config, or what machines boot with",
		a.installConfigCommand(),
		a.targetCommand(assets.Manifests, "Write the kubeadm, containerd and add-on documents under manifests/, to read",
			"These are copies: to change them, use configPatches, extraArgs or containerdConfig."),
		a.targetCommand(assets.IgnitionConfigs, "Build the node images, the Ignition configs and auth/",
			"Run `builder serve`, and boot each machine with its pool's .ign file."))
}

func (a *app) targetCommand(target, short, next string) *cobra.Command {
	command := leaf(&cobra.Command{
		Use: target, Short: short,
		Example: "  builder create " + target + "\n  builder create " + target + " --pool compute --offline",
	}, func(command *cobra.Command, _ []string) error {
		err := a.loadConfig()
		if errors.Is(err, config.ErrMissing) && onTerminal() {
			a.Display.Printf("There is no install-config.yaml in %s yet.", a.Dir)
			err = a.writeStarter(&starter{})
		}
		if err != nil {
			return err
		}
		return a.build(command, target, next)
	})
	command.Flags().BoolVar(&a.Force, "force", false, "replace outputs that were edited")
	return a.poolFlag(a.offlineFlag(command))
}

func (a *app) build(command *cobra.Command, target, next string) error {
	a.ShowWarnings = true
	wired, err := a.wire()
	if err != nil {
		return err
	}
	ctx, stop := interruptible(command)
	defer stop()
	steps, err := wired.Build(ctx, target)
	a.Display.Close()
	if err != nil {
		return err
	}
	if len(steps) == 0 {
		next = "Everything is up to date."
	}
	for _, step := range steps {
		a.Display.Printf("made %s", step.Asset)
	}
	a.Display.Printf("%s", next)
	return nil
}
