package config

import (
	"errors"
	"fmt"
	"strings"
)

// Problem is one fault in the config, or in a file that it names.
type Problem struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Field   string `json:"field,omitempty"`
	Message string `json:"message"`
	Fix     string `json:"fix"`
}

func (p Problem) String() string {
	where := fmt.Sprintf("%s:%d: ", p.File, p.Line)
	if p.Field != "" {
		where += p.Field + ": "
	}
	return where + p.Message + "; " + p.Fix
}

// Place is a field of the config, for a fault that shows only after loading.
type Place struct{ at Problem }

// Problem points at the place.
func (p Place) Problem(message, fix string) Problem {
	p.at.Message, p.at.Fix = message, fix
	return p.at
}

// Problems is every fault that was found, in the order of the file.
type Problems []Problem

func (p Problems) Error() string {
	lines := make([]string, len(p))
	for i, problem := range p {
		lines[i] = problem.String()
	}
	return strings.Join(lines, "\n")
}

// ProblemsIn splits what err is or joins into problems, each once, and other errors.
func ProblemsIn(err error) (problems Problems, others error) {
	seen := map[Problem]bool{}
	var visit func(error)
	visit = func(err error) {
		switch err := err.(type) { //nolint:errorlint // Each of the joined errors is looked at by itself.
		case interface{ Unwrap() []error }:
			for _, inner := range err.Unwrap() {
				visit(inner)
			}
		case Problems:
			for _, problem := range err {
				if !seen[problem] {
					seen[problem], problems = true, append(problems, problem)
				}
			}
		default:
			others = errors.Join(others, err)
		}
	}
	visit(err)
	return problems, others
}

// Err is nil if there is no problem.
func (p Problems) Err() error {
	if len(p) == 0 {
		return nil
	}
	return p
}

// report collects problems, and knows the line of each field that is set.
type report struct {
	file     string
	lines    map[string]int
	problems Problems
	faulty   map[string]bool
}

// add drops a problem with a field that has one already, or is inside one that
// has: it would only follow from the first.
func (r *report) add(field, message, fix string) {
	for outer := field; outer != ""; outer = parentField(outer) {
		if r.faulty[outer] {
			return
		}
	}
	r.faulty[field] = true
	r.problems = append(r.problems, r.problem(field, message, fix))
}

// problem points at the field or, if it is absent, at what should hold it.
func (r *report) problem(field, message, fix string) Problem {
	line := 1
	for outer := field; outer != ""; outer = parentField(outer) {
		if r.has(outer) {
			line = r.lines[outer]
			break
		}
	}
	return Problem{r.file, line, field, message, fix}
}

func (r *report) has(field string) bool { return r.lines[field] != 0 }

func parentField(field string) string { return field[:max(0, strings.LastIndexAny(field, ".["))] }

func child(field, key string) string { return strings.TrimPrefix(field+"."+key, ".") }

func item(field string, index int) string { return fmt.Sprintf("%s[%d]", field, index) }
