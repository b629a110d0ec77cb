package conformance

import (
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A clause is a message as a script writes it, to send or to expect.
type clause struct {
	source string
	name   string
	times  int // or anyNumber
	terms  []term
}

const anyNumber = -1

// A term is one value of a clause, or a pattern for one.
type term struct {
	source string
	field  string // "" for a value given by position
	times  int
	kind   termKind
	text   string
}

type termKind int

const (
	termText termKind = iota
	termBytes
	termNull
	termAny
	termRegexp
	termCapture
)

func (t term) isPattern() bool    { return t.kind >= termAny }
func (t term) interpolates() bool { return t.kind == termText }

var (
	wordSyntax  = regexp.MustCompile(`^(?:[;|]|(?:"(?:[^"\\]|\\.)*"|[^\s";|])+)`)
	fieldPrefix = regexp.MustCompile(`^([A-Za-z_][\w.]*)=`)
	timesPrefix = regexp.MustCompile(`^([1-9]\d{0,5})\*`)
	// reference matches ${variable} and ${count*text}.
	reference = regexp.MustCompile(`\$\{(?:(\w+)|(\d{1,7})\*([^}]*))\}`)
)

func splitWords(line string) ([]string, error) {
	var words []string
	for line != "" {
		word := wordSyntax.FindString(line)
		if word == "" {
			return nil, fmt.Errorf("no closing quote in %s", line)
		}
		words = append(words, word)
		line = strings.TrimSpace(line[len(word):])
	}
	return words, nil
}

func splitAt(words []string, separator string) [][]string {
	var parts [][]string
	for {
		i := slices.Index(words, separator)
		if i < 0 {
			return append(parts, words)
		}
		parts, words = append(parts, words[:i]), words[i+1:]
	}
}

func parseMessages(words []string) ([][]clause, error) {
	var messages [][]clause
	for _, part := range splitAt(words, ";") {
		times := 1
		if len(part) > 0 {
			if m := timesPrefix.FindStringSubmatch(part[0]); m != nil && m[0] == part[0] {
				times, _ = strconv.Atoi(m[1])
				part = part[1:]
			} else if part[0] == "any*" {
				times, part = anyNumber, part[1:]
			}
		}
		var alternatives []clause
		for _, one := range splitAt(part, "|") {
			if len(one) == 0 {
				return nil, errors.New("a message is missing")
			}
			c, err := parseClause(one[0], one[1:])
			if err != nil {
				return nil, err
			}
			c.times = times
			alternatives = append(alternatives, c)
		}
		messages = append(messages, alternatives)
	}
	return messages, nil
}

func parseClause(name string, words []string) (clause, error) {
	c := clause{name: name, times: 1, source: strings.Join(append([]string{name}, words...), " ")}
	for _, word := range words {
		t, err := parseTerm(word)
		if err != nil {
			return clause{}, fmt.Errorf("%s: %w", word, err)
		}
		c.terms = append(c.terms, t)
	}
	return c, nil
}

func parseTerm(word string) (t term, err error) {
	t = term{source: word, times: 1}
	if m := fieldPrefix.FindStringSubmatch(word); m != nil {
		t.field, word = m[1], word[len(m[0]):]
	} else if m := timesPrefix.FindStringSubmatch(word); m != nil {
		t.times, _ = strconv.Atoi(m[1])
		word = word[len(m[0]):]
	}
	switch {
	case word == ";", word == "|":
		err = errors.New("only the steps > and < take several messages")
	case word == "NULL":
		t.kind = termNull
	case word == "*":
		t.kind = termAny
	case strings.HasPrefix(word, "?"):
		t.kind, t.text = termCapture, word[1:]
	case strings.HasPrefix(word, "~"):
		t.kind = termRegexp
		if t.text, err = unquote(word[1:]); err == nil {
			_, err = regexp.Compile(t.text)
		}
	case strings.HasPrefix(word, "0x"):
		var data []byte
		data, err = hex.DecodeString(strings.ReplaceAll(word[2:], "_", ""))
		t.kind, t.text = termBytes, string(data)
	default:
		t.text, err = unquote(word)
	}
	return t, err
}

func unquote(word string) (string, error) {
	if !strings.Contains(word, `"`) {
		return word, nil
	}
	return strconv.Unquote(word)
}

// variables holds the values of a running check's ${names}.
type variables map[string]string

// presetVariables are set before the first step.
var presetVariables = []string{"schema", "table", "name", "user", "database"}

func (v variables) value(t term) value {
	if !t.interpolates() {
		return value{text: t.text, null: t.kind == termNull}
	}
	return value{text: reference.ReplaceAllStringFunc(t.text, func(ref string) string {
		m := reference.FindStringSubmatch(ref)
		if m[1] != "" {
			return v[m[1]]
		}
		n, _ := strconv.Atoi(m[2])
		return strings.Repeat(m[3], n)
	})}
}

// message fills in a clause that holds no patterns.
func (v variables) message(c clause) message {
	m := message{name: c.name, fields: map[string]string{}}
	for _, t := range c.terms {
		if t.field != "" {
			m.fields[t.field] = v.value(t).text
		} else {
			m.values = append(m.values, slices.Repeat([]value{v.value(t)}, t.times)...)
		}
	}
	return m
}

// show returns c for a report, with its variables filled in.
func (v variables) show(c clause) string {
	return clip(printable(reference.ReplaceAllStringFunc(c.source, func(ref string) string {
		if text, ok := v[ref[2:len(ref)-1]]; ok {
			return text
		}
		return ref
	})), maxLine)
}

// match reports whether m is what c describes, and if so sets c's captures.
// A clause without values takes any; fields that it does not name are free.
func (v variables) match(c clause, m message) bool {
	if c.name != m.name {
		return false
	}
	captured, next := variables{}, 0
	for _, t := range c.terms {
		if t.field != "" {
			if !v.matchTerm(t, value{text: m.field(t.field)}, captured) {
				return false
			}
			continue
		}
		for range t.times {
			if next == len(m.values) || !v.matchTerm(t, m.values[next], captured) {
				return false
			}
			next++
		}
	}
	if next > 0 && next < len(m.values) {
		return false
	}
	for name, text := range captured {
		v[name] = text
	}
	return true
}

func (v variables) matchTerm(t term, got value, captured variables) bool {
	switch t.kind {
	case termAny:
		return t.field == "" || got.text != ""
	case termCapture:
		captured[t.text] = got.text
		return !got.null
	case termRegexp:
		matched, _ := regexp.MatchString(t.text, got.text) // compiled once already, by parseTerm
		return matched && !got.null
	}
	return v.value(t) == got
}
