package server

import (
	"errors"
	"io"
	"net/http"
	"net/netip"
	"regexp"
	"strings"
	"unicode"

	"github.com/builder/builder/pkg/roster"
)

const (
	largestPost   = 64 << 10
	longestDetail = 600
)

var word = regexp.MustCompile(`^[a-z0-9][-.a-z0-9]*$`)

func isWord(text string) bool { return len(text) <= 253 && word.MatchString(text) }

func (s *Server) grantFounding(w http.ResponseWriter, r request) error {
	if !r.pool.IsControlPlane() {
		return refuse(http.StatusForbidden, "only a control plane may found the cluster")
	}
	machine, err := machineOf(w, r)
	if err != nil {
		return err
	}
	if err := s.updateRoster(r, func(nodes *roster.Roster) error { return nodes.Grant(machine) }); err != nil {
		return err
	}
	s.log.Printf("%s: %s has the founding grant", r.RemoteAddr, machine.Name)
	_, _ = io.WriteString(w, "granted\n")
	return nil
}

func (s *Server) recordProgress(w http.ResponseWriter, r request) error {
	machine, err := machineOf(w, r)
	if err != nil {
		return err
	}
	node := roster.Node{Machine: machine, Pool: r.pool.Name, Stage: r.PostFormValue("stage"), Updated: s.now().UTC()}
	if !isWord(node.Stage) {
		return refuse(http.StatusBadRequest, "post a stage, in lower case")
	}
	// A node has none until its network is up.
	node.Address, _ = netip.ParseAddr(r.PostFormValue("address"))
	node.Address = node.Address.WithZone("")
	node.Detail = s.printable(r.PostFormValue("detail"), r.pool.Name)
	if err := s.updateRoster(r, func(nodes *roster.Roster) error { return nodes.Report(node, r.pool.IsControlPlane()) }); err != nil {
		return err
	}
	s.log.Printf("%s: %s", r.RemoteAddr, node)
	w.WriteHeader(http.StatusNoContent)
	return nil
}

func machineOf(w http.ResponseWriter, r request) (roster.Machine, error) {
	r.Body = http.MaxBytesReader(w, r.Body, largestPost)
	machine := roster.Machine{ID: r.PostFormValue("id"), Name: r.PostFormValue("name")}
	if !isWord(machine.ID) || !isWord(machine.Name) {
		return machine, refuse(http.StatusBadRequest, "post a form of under 64 KiB with an id and a name, in lower case")
	}
	return machine, nil
}

func (s *Server) updateRoster(r request, change func(*roster.Roster) error) error {
	err := roster.Update(r.Context(), s.dir, change)
	if refused, ok := errors.AsType[roster.Refusal](err); ok {
		return refuse(http.StatusConflict, "%s", refused)
	}
	return err
}

// printable makes a node's words safe for a log and a terminal.
func (s *Server) printable(text, pool string) string {
	text = strings.NewReplacer(s.secrets.JoinToken, "[token]", s.secrets.PoolToken(pool), "[token]").Replace(text)
	runes := []rune(strings.TrimSpace(text))
	runes = runes[:min(len(runes), longestDetail)]
	for i, r := range runes {
		if !unicode.IsPrint(r) {
			runes[i] = ' '
		}
	}
	return string(runes)
}
