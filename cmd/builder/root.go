package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/builder/builder/assets"
	"github.com/builder/builder/pkg/cache"
	"github.com/builder/builder/pkg/config"
	"github.com/builder/builder/pkg/progress"
)

// app holds the flags; each command registers those that it takes.
type app struct {
	assets.Options
	cacheDir string
	json     bool
}

func newRoot() *cobra.Command {
	a := &app{Options: assets.Options{Display: progress.New(os.Stderr), Now: time.Now}}
	root := group("builder", "Build an offline Kubernetes cluster on Flatcar or Fedora CoreOS from one install-config.yaml",
		a.createCommand(), a.validateCommand(), a.planCommand(), a.graphCommand(), a.imagesCommand(),
		a.serveCommand(), a.hostsCommand(), a.waitCommand(), versionCommand())
	root.SilenceErrors, root.SilenceUsage = true, true
	root.Example = `  builder create install-config
  builder create ignition-configs
  builder serve
  builder wait-for install-complete`
	root.PersistentFlags().StringVar((*string)(&a.Dir), "dir", ".", "the asset `folder`, which holds install-config.yaml")
	root.PersistentFlags().StringVar(&a.cacheDir, "cache-dir", "", "the cache `folder` (default $BUILDER_CACHE_DIR, else in the user's cache folder)")
	return root
}

func versionCommand() *cobra.Command {
	return leaf(&cobra.Command{Use: "version", Short: "Print builder's version"}, func(*cobra.Command, []string) error {
		info, _ := debug.ReadBuildInfo()
		_, err := fmt.Println("builder", info.Main.Version, info.GoVersion)
		return err
	})
}

// loadConfig reads the config, unless a command has one already.
func (a *app) loadConfig() (err error) {
	if a.Config == nil {
		a.Config, err = config.Load(a.Dir)
	}
	return err
}

func (a *app) wire() (_ *assets.Assets, err error) {
	if err := a.loadConfig(); err != nil {
		return nil, err
	}
	if a.Cache, err = cache.New(a.cacheDir); err != nil {
		return nil, err
	}
	return assets.New(a.Options)
}

func (a *app) poolFlag(command *cobra.Command) *cobra.Command {
	command.Flags().StringVar(&a.Pool, "pool", "", "this `pool` alone (master means control-plane, worker means compute)")
	return command
}

func (a *app) offlineFlag(command *cobra.Command) *cobra.Command {
	command.Flags().BoolVar(&a.Offline, "offline", false, "use the cache alone")
	return command
}

// interruptible ends on the first Ctrl-C or SIGTERM, and lets the second kill.
func interruptible(command *cobra.Command) (context.Context, func()) {
	ctx, stop := signal.NotifyContext(command.Context(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}
