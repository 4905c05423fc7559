package config

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	largestFile = 32 << 20
	pathAdvice  = "give its path from the folder of this file"
)

// Path names a file that is read only by the targets that need it.
type Path struct {
	Name string
	Place
}

// Unreadable is the problem of a file that cannot be opened or read.
func (p Path) Unreadable(err error) Problem { return p.Problem(err.Error(), pathAdvice) }

// ReadText returns a user's file as UTF-8 with Unix line ends.
func ReadText(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(encoding.Nop.NewDecoder())), largestFile+1))
	if len(text) > largestFile {
		return nil, fmt.Errorf("%s is larger than %d MiB", path, largestFile>>20)
	}
	return bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), err
}

var yamlError = regexp.MustCompile(`(?s)^(?:.*?yaml: )?(?:unmarshal errors:\s+)?(?:line (\d+): )?(.*)`)

// SyntaxProblem explains a YAML parser's error in text, which starts on firstLine of file.
func SyntaxProblem(file string, firstLine int, text []byte, err error) Problem {
	parts := yamlError.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(parts[1])
	return Problem{File: file, Line: firstLine + max(line-1, 0), Message: "not valid YAML: " + parts[2], Fix: syntaxAdvice(firstLine, text)}
}

// pasted matches what copying from a page or a chat brings along, and is hard to see.
var pasted = regexp.MustCompile("(?m)^ *\t|\u00a0|^```")

func syntaxAdvice(firstLine int, text []byte) string {
	at := pasted.FindIndex(text)
	if at == nil {
		return "save it as UTF-8, and check indentation, quotes and brackets from here on"
	}
	advice := map[byte]string{'\t': "is indented with a tab, so use spaces", '`': "is a Markdown fence, so remove it"}[text[at[1]-1]]
	return fmt.Sprintf("line %d %s", firstLine+bytes.Count(text[:at[0]], []byte("\n")), cmp.Or(advice, "has a no-break space, so type a plain one"))
}

// LinesBefore counts the lines of text before the first that holds wanted; 0 if none does.
func LinesBefore(text []byte, wanted string) int {
	return bytes.Count(text[:max(0, bytes.Index(text, []byte(wanted)))], []byte("\n"))
}
