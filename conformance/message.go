package conformance

import (
	"encoding/hex"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Limits on what a report shows.
const (
	maxValue = 200
	maxLine  = 600
)

// A message is a protocol message in the terms of the script language.
type message struct {
	name   string
	values []value
	fields map[string]string
}

type value struct {
	text string
	null bool
}

func newMessage(name string, texts ...string) message {
	m := message{name: name, fields: map[string]string{}}
	for _, text := range texts {
		m.values = append(m.values, value{text: text})
	}
	return m
}

func (m message) text(i int) string {
	if i < len(m.values) {
		return m.values[i].text
	}
	return ""
}

func (m message) field(name string) string {
	if name == "count" {
		return strconv.Itoa(len(m.values))
	}
	return m.fields[name]
}

// String writes m as a script would. The result is short and safe to print,
// whatever the server sent.
func (m message) String() string {
	if m.name == "AuthenticationSASLFinal" {
		return m.name // with the rest of a transcript, its signature would let guesses at the password be tested
	}
	words := []string{m.name}
	for _, v := range m.values[:min(len(m.values), maxValue)] {
		words = append(words, v.String())
	}
	for _, name := range slices.Sorted(maps.Keys(m.fields)) {
		if text := m.fields[name]; text != "" {
			words = append(words, name+"="+value{text: text}.String())
		}
	}
	return clip(strings.Join(words, " "), maxLine)
}

var bareWord = regexp.MustCompile(`^[\w.,-]+$`)

func (v value) String() string {
	text, more := v.text, ""
	if len(text) > maxValue {
		end := maxValue
		for end > maxValue-utf8.UTFMax && !utf8.RuneStart(text[end]) {
			end--
		}
		text, more = text[:end], fmt.Sprintf("...(%d bytes)", len(v.text))
	}
	switch {
	case v.null:
		return "NULL"
	case bareWord.MatchString(text) && text != "NULL" && !strings.HasPrefix(text, "0x"):
		return text + more
	case strings.Contains(text, "\x00") || !utf8.ValidString(text):
		return "0x" + hex.EncodeToString([]byte(text)) + more
	}
	return strconv.Quote(text) + more
}

func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "..."
}

// printable replaces the characters by which text could steer a terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return unicode.ReplacementChar
	}, text)
}
