package shell_test

import (
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/builder/builder/pkg/shell"
)

func TestAShellReadsBackAnyText(t *testing.T) {
	random, alphabet := rand.New(rand.NewPCG(1, 2)), []rune("a'\"\\$`!*?~#=;&|<>(){}[] \t\n/é")
	script, texts := `printf '%s\0'`, make([]string, 500)
	for i := range texts {
		for range random.IntN(6) {
			texts[i] += string(alphabet[random.IntN(len(alphabet))])
		}
		script += " " + shell.Quote(texts[i])
	}
	command := exec.Command("sh", "-c", script)
	command.Dir = t.TempDir()
	output, err := command.Output()
	if got := strings.Split(string(output), "\x00"); err != nil || !slices.Equal(got[:len(got)-1], texts) {
		t.Errorf("got %q, %v\nwant %q", got, err, texts)
	}
}
