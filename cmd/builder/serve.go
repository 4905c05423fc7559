package main

import (
	"fmt"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/builder/builder/pkg/assetdir"
	"github.com/builder/builder/pkg/cache"
	"github.com/builder/builder/pkg/config"
	"github.com/builder/builder/pkg/server"
	"github.com/builder/builder/pkg/shell"
)

func (a *app) serveCommand() *cobra.Command {
	var address string
	command := leaf(&cobra.Command{
		Use: "serve", Short: "Serve configs, node images and the embedded registry to booting machines",
		Example: "  builder serve\n  builder serve --listen 192.0.2.1:22623",
	}, func(command *cobra.Command, _ []string) error {
		store, err := cache.New(a.cacheDir)
		if err != nil {
			return err
		}
		s, err := server.New(a.Dir, store, os.Stderr, a.Now)
		if err != nil {
			return err
		}
		ctx, stop := interruptible(command)
		defer stop()
		listener, err := s.Listen(address)
		if err != nil {
			return err
		}
		a.printRoutes(s.Config(), listener)
		return s.Serve(ctx, listener)
	})
	command.Flags().StringVar(&address, "listen", "", "the `HOST:PORT` to bind (default: the port of server.url, on every address)")
	return command
}

func (a *app) printRoutes(c *config.Config, listener server.Listener) {
	out := tabwriter.NewWriter(os.Stderr, 0, 0, 2, ' ', 0)
	fmt.Fprintf(out, "Serving %s at %s (bound to %s)\n", c.Metadata.Name, c.Server.URL, listener.Addr())
	var last config.Pool
	for _, last = range c.Pools() {
		routes := append([]string{last.Name}, c.Aliases(last)...)
		fmt.Fprintf(out, "  /config/%s\ttoken in %s\n", strings.Join(routes, ", /config/"), a.Dir.Path(assetdir.Token(last.Name)))
	}
	fmt.Fprint(out, "  /node-images/, /v2/\tany pool's token\n  /founding-grant, /progress\tposted by nodes\n  /healthz, /metrics\tno token\n")
	_ = out.Flush()
	// The control plane's config would close, and holds keys: prefer a built compute pool's.
	for _, pool := range c.Pools() {
		if _, err := os.Stat(a.Dir.Path(assetdir.Config(pool.Name))); err == nil {
			last = pool
		}
	}
	fmt.Fprintf(os.Stderr, "Try:\n  curl --cacert %s -H \"Authorization: Bearer $(cat %s)\" %s\n",
		shell.Quote(a.Dir.Path(assetdir.ServerCA)), shell.Quote(a.Dir.Path(assetdir.Token(last.Name))), shell.Quote(listener.LocalURL+"/config/"+last.Name))
}
