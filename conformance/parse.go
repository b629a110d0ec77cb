package conformance

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	defaultSession = "a"
	byteOrderMark  = "\ufeff" // which editors on Windows put first in a file
	manualRoot     = "https://www.postgresql.org/docs/current/"
)

var (
	idSyntax      = regexp.MustCompile(`^[a-z0-9]+([.-][a-z0-9]+)*$`)
	pageSyntax    = regexp.MustCompile(`^[a-z0-9-]+$`)
	sessionPrefix = regexp.MustCompile(`^([a-z]+):\s+`)
	versionPrefix = regexp.MustCompile(`^(\d{1,3})(\+|-\d{1,3})?:\s+`)
	macroArgument = regexp.MustCompile(`%[1-9]`)
)

// A step is one line of a script.
type step struct {
	line         int
	text         string
	session      string
	since, until int // the major versions to which it applies
	verb         string
	operands     clause     // of any verb but > and <
	messages     [][]clause // of > and <: each message with its alternatives
}

type parser struct {
	file    string
	section Check // the manual section in force
	checks  []Check
	macros  map[string][]string

	macro     string          // the macro being defined, if any
	script    *script         // the check being read, if any
	variables map[string]bool // those that it has set so far
}

// Parse reads checks written in the script language. name, usually the file's,
// appears in errors and in the report of a failure.
func Parse(name, text string) ([]Check, error) {
	p := &parser{file: name, macros: map[string][]string{}}
	for i, line := range strings.Split(strings.TrimPrefix(text, byteOrderMark), "\n") {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		if err := p.line(i+1, line); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", name, i+1, err)
		}
	}
	if len(p.checks) == 0 {
		return nil, fmt.Errorf("%s: no checks: begin one with \"required ID RULE\" or \"observed ID RULE\"", name)
	}
	for _, check := range p.checks {
		if !slices.ContainsFunc(check.script.steps, func(s step) bool { return verbs[s.verb].asserts }) {
			return nil, fmt.Errorf("%s: %s expects nothing, so it could never fail", name, check.ID)
		}
	}
	return p.checks, nil
}

func cutWord(s string) (word, rest string) {
	if i := strings.IndexAny(s, " \t"); i >= 0 {
		return s[:i], strings.TrimSpace(s[i:])
	}
	return s, ""
}

func (p *parser) line(number int, line string) error {
	word, rest := cutWord(line)
	switch {
	case word == "manual":
		page, title := cutWord(rest)
		if !pageSyntax.MatchString(page) || title == "" {
			return errors.New(`want "manual PAGE TITLE", as in "manual protocol-flow Simple Query"`)
		}
		p.section = Check{Manual: title, ManualURL: manualRoot + page + ".html"}
		p.macro, p.script = "", nil
	case word == "required", word == "observed":
		return p.begin(word == "required", rest)
	case word == "define":
		if _, taken := verbs[rest]; taken || p.macros[rest] != nil || !pageSyntax.MatchString(rest) {
			return fmt.Errorf("define needs one new name, not %q", rest)
		}
		p.macro, p.script = rest, nil
	case p.macro != "":
		p.macros[p.macro] = append(p.macros[p.macro], line)
	case p.script == nil:
		return errors.New(`a step outside a check: begin one with "required ID RULE" or "observed ID RULE"`)
	default:
		return p.step(step{line: number, session: defaultSession, until: math.MaxInt}, line, 0)
	}
	return nil
}

func (p *parser) begin(required bool, header string) error {
	check := p.section
	check.Required = required
	check.ID, check.Rule = cutWord(header)
	switch {
	case !idSyntax.MatchString(check.ID) || check.Rule == "":
		return errors.New("want an id of lower-case words joined by dots and hyphens, then the rule")
	case slices.ContainsFunc(p.checks, func(c Check) bool { return c.ID == check.ID }):
		return fmt.Errorf("a second check named %s", check.ID)
	}
	p.macro, p.script = "", &script{file: p.file}
	p.variables = map[string]bool{}
	for _, name := range presetVariables {
		p.variables[name] = true
	}
	check.script = p.script
	p.checks = append(p.checks, check)
	return nil
}

// step adds a line to the script. s holds what a macro's caller has set.
func (p *parser) step(s step, line string, depth int) error {
	s.text = line
	if m := versionPrefix.FindStringSubmatch(line); m != nil {
		s.since, _ = strconv.Atoi(m[1])
		if m[2] == "" {
			s.until = s.since
		} else if m[2] != "+" {
			s.until, _ = strconv.Atoi(m[2][1:])
		}
		line = line[len(m[0]):]
	}
	if m := sessionPrefix.FindStringSubmatch(line); m != nil {
		s.session, line = m[1], line[len(m[0]):]
	}
	s.verb, line = cutWord(line)
	words, err := splitWords(line)
	if err != nil {
		return err
	}
	if body, ok := p.macros[s.verb]; ok {
		return p.expand(s, body, words, depth)
	}
	switch s.verb {
	case "needs":
		for _, need := range words {
			if needs[need] == nil {
				return fmt.Errorf("unknown need %q", need)
			}
		}
		p.script.needs = append(p.script.needs, words...)
		return nil
	case ">", "<":
		s.messages, err = parseMessages(words)
	default:
		s.operands, err = parseClause(s.verb, words)
	}
	if err != nil {
		return err
	}
	if err := p.validate(s); err != nil {
		return err
	}
	p.script.steps = append(p.script.steps, s)
	return nil
}

func (p *parser) expand(caller step, body, arguments []string, depth int) (err error) {
	if depth > 4 {
		return fmt.Errorf("macro %s is nested too deeply", caller.verb)
	}
	for _, line := range body {
		line = macroArgument.ReplaceAllStringFunc(line, func(ref string) string {
			if i := int(ref[1] - '1'); i < len(arguments) {
				return arguments[i]
			}
			err = fmt.Errorf("macro %s lacks its argument %s", caller.verb, ref)
			return ""
		})
		if err != nil {
			return err
		}
		if err := p.step(caller, line, depth+1); err != nil {
			return err
		}
	}
	return nil
}

// validate finds the mistakes that would otherwise show as a server's failure.
func (p *parser) validate(s step) error {
	v, known := verbs[s.verb]
	if !known {
		return fmt.Errorf("unknown step %q", s.verb)
	}
	if s.verb != ">" && s.verb != "<" {
		if err := v.admit(s.operands); err != nil {
			return err
		}
		p.variables["lo"] = p.variables["lo"] || s.verb == "object"
		return p.bind(s.operands, v.patternsFrom)
	}
	for _, alternatives := range s.messages {
		for _, c := range alternatives {
			shape, known := replyShapes[c.name]
			patternsFrom := 0
			if s.verb == ">" {
				var r request
				r, known = requests[c.name]
				shape, patternsFrom = r.shape, noPatterns
				if len(alternatives) > 1 || c.times == anyNumber {
					return errors.New("| and any* are for replies, not for messages to send")
				}
			}
			if !known {
				return fmt.Errorf("unknown message %q after %s", c.name, s.verb)
			}
			if err := errors.Join(shape.admit(c), p.bind(c, patternsFrom)); err != nil {
				return err
			}
		}
	}
	return nil
}

// bind checks the variables that c reads and records those that it sets. Its
// values from index patternsFrom on may be patterns.
func (p *parser) bind(c clause, patternsFrom int) error {
	for i, t := range c.terms {
		if t.isPattern() && i < patternsFrom {
			return fmt.Errorf("%s is a pattern where a value is needed; put it in quotes", t.source)
		}
		if t.kind == termCapture {
			p.variables[t.text] = true
		}
		if !t.interpolates() {
			continue
		}
		for _, m := range reference.FindAllStringSubmatch(t.text, -1) {
			if m[1] != "" && !p.variables[m[1]] {
				return fmt.Errorf("%s is not set by an earlier step", m[0])
			}
		}
	}
	return nil
}

const (
	unlimited  = math.MaxInt
	noPatterns = math.MaxInt
)

// A shape says which values and named fields a message or a step takes.
type shape struct {
	least, most int
	fields      string // separated by spaces; "*" admits any
}

func (s shape) admit(c clause) error {
	n := 0
	for _, t := range c.terms {
		if t.field == "" {
			n += t.times
		} else if s.fields != "*" && !slices.Contains(strings.Fields(s.fields), t.field) {
			return fmt.Errorf("%s has no field %q (it has: %s)", c.name, t.field, s.fields)
		}
	}
	switch {
	case n < s.least:
		return fmt.Errorf("%s takes at least %d values, not %d", c.name, s.least, n)
	case n > s.most:
		return fmt.Errorf("%s takes at most %d values, not %d; put text with spaces in quotes", c.name, s.most, n)
	}
	return nil
}
