package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/builder/builder/assets"
)

func (a *app) imagesCommand() *cobra.Command {
	list := leaf(&cobra.Command{
		Use: "list", Short: "Print the images that nodes carry, with no network and no cluster",
		Example: "  builder images list --pool compute",
	}, func(command *cobra.Command, _ []string) error {
		wired, err := a.wire()
		if err != nil {
			return err
		}
		images, err := wired.ImageList(command.Context())
		if err == nil && a.json {
			return printJSON(images)
		}
		for _, image := range images {
			fmt.Println(image)
		}
		return err
	})
	pull := leaf(&cobra.Command{
		Use: "pull", Short: "Lock the images and programs, and fill or mend the cache",
		Example: "  builder images pull --cache-dir /media/usb/cache",
	}, func(command *cobra.Command, _ []string) error {
		return a.build(command, assets.Images, "The cache holds all that `builder create --offline` needs.")
	})
	update := leaf(&cobra.Command{
		Use: "update", Short: "Resolve every tag again, pull what moved, and update the lock",
		Example: "  builder images update && builder create ignition-configs",
	}, func(command *cobra.Command, _ []string) error {
		a.Update = true
		return a.build(command, assets.Images, "The lock is up to date; `builder plan` shows what that makes stale.")
	})
	return group("images", "List, pull and update the container images",
		a.outputFlag(a.poolFlag(list)), a.offlineFlag(a.poolFlag(pull)), a.poolFlag(update))
}
