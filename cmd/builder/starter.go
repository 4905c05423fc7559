package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/builder/builder/pkg/assetdir"
	"github.com/builder/builder/pkg/config"
	"github.com/builder/builder/pkg/nodeos"
	"github.com/builder/builder/pkg/release"
)

// starter gathers a first config's answers, from flags or at a prompt.
type starter struct {
	config.Starter
	sshKeyFile string
}

type question struct {
	flag, field, help string
	answer            *string
	// prompted questions are asked on a terminal; fallback is what Enter means.
	prompted bool
	fallback string
}

func (s *starter) questions() []question {
	return []question{
		{"name", "metadata.name", "cluster name", &s.Name, true, ""},
		{"server-url", "server.url", "URL at which nodes reach this machine, such as https://192.0.2.1:22623", &s.ServerURL, true, ""},
		{"endpoint", "kubernetes.endpoint", "the control plane's fixed address or DNS name", &s.Endpoint, s.BaseDomain == "", ""},
		{"base-domain", "baseDomain", "instead of --endpoint, the domain in which api.NAME leads to the control plane", &s.BaseDomain, false, ""},
		{"os", "os.name", "operating system, flatcar or fcos", &s.OS, true, nodeos.Flatcar},
		{"kubernetes-version", "kubernetes.version", "Kubernetes version", &s.Kubernetes, true, release.Default()},
		{"ssh-key", "sshKey", "file with an SSH public key, to log in to nodes", &s.sshKeyFile, true, ""},
	}
}

func (a *app) installConfigCommand() *cobra.Command {
	answers := &starter{}
	command := leaf(&cobra.Command{
		Use: "install-config", Short: "Write a starter install-config.yaml; on a terminal, ask for what the flags leave open",
		Example: "  builder create install-config --name demo --server-url https://192.0.2.1:22623 \\\n    --endpoint 192.0.2.10 --ssh-key ~/.ssh/id_ed25519.pub",
	}, func(*cobra.Command, []string) error { return a.writeStarter(answers) })
	for _, q := range answers.questions() {
		command.Flags().StringVar(q.answer, q.flag, q.fallback, q.help)
	}
	return command
}

func onTerminal() bool {
	return term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stderr.Fd()))
}

func (a *app) writeStarter(s *starter) error {
	if err := config.CheckAbsent(a.Dir); err != nil {
		return err
	}
	if onTerminal() && len(s.faults(a.Dir)) > 0 {
		if err := s.ask(a.Dir); err != nil {
			return err
		}
	}
	var lines []string
	faults := s.faults(a.Dir)
	for _, q := range s.questions() {
		if fault := faults[q.field]; fault != "" {
			lines = append(lines, "\n  --"+q.flag+": "+fault)
		}
	}
	if lines != nil {
		return usageError{errors.New("cannot write the config:" + strings.Join(lines, ""))}
	}
	if err := s.Write(a.Dir); err != nil {
		return err
	}
	a.Display.Printf("made %s", a.Dir.Path(assetdir.InstallConfig))
	return nil
}

// faults returns what is wrong with the answers so far, by field.
func (s *starter) faults(dir assetdir.Dir) map[string]string {
	faults := map[string]string{}
	if s.SSHKey = ""; s.sshKeyFile != "" {
		key, err := os.ReadFile(expandHome(s.sshKeyFile))
		if s.SSHKey = string(key); err != nil {
			faults["sshKey"] = err.Error()
		}
	}
	_, _, err := s.Render(dir)
	problems, _ := errors.AsType[config.Problems](err)
	for _, problem := range problems {
		faults[problem.Field] = problem.Message + "; " + problem.Fix
	}
	if s.Endpoint == "" && s.BaseDomain == "" {
		delete(faults, "baseDomain")
		faults["kubernetes.endpoint"] = "required; give the address at which the API will answer, such as 192.0.2.10"
	}
	return faults
}

// expandHome does for a typed path what a shell does for a flag.
func expandHome(path string) string {
	if rest, found := strings.CutPrefix(path, "~/"); found {
		return os.Getenv("HOME") + "/" + rest
	}
	return path
}

func (s *starter) ask(dir assetdir.Dir) error {
	input := bufio.NewScanner(os.Stdin)
	for _, q := range s.questions() {
		given := *q.answer != "" && *q.answer != q.fallback
		for again := q.prompted && !given; again || s.faults(dir)[q.field] != ""; again = false {
			if !again {
				fmt.Fprintln(os.Stderr, "  "+s.faults(dir)[q.field])
			}
			fmt.Fprintf(os.Stderr, "%s: ", strings.TrimSuffix(q.help+" ["+q.fallback+"]", " []"))
			if !input.Scan() {
				return errors.New("the input ended before the config was complete")
			}
			*q.answer = cmp.Or(strings.TrimSpace(input.Text()), q.fallback)
		}
	}
	return nil
}
