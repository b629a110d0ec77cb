package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/pqwire/pqwire/largeobject"
	"github.com/pqwire/pqwire/types"
)

// A listing writes objects in one of the formats of pqwire lo ls.
type listing interface {
	add(largeobject.Info) error
	end() error
}

func newListing(format string, out io.Writer) (listing, error) {
	switch strings.ToLower(format) {
	case "table":
		return newTableListing(out), nil
	case "tsv":
		return tsvListing{out}, nil
	case "json":
		return &jsonListing{out: out}, nil
	}
	return nil, fmt.Errorf("--format is %q, not table, tsv or json", format)
}

func sizeOr(unknown string, size int64) string {
	if size < 0 {
		return unknown
	}
	return strconv.FormatInt(size, 10)
}

// printable keeps another user's text from breaking the table or steering the terminal.
func printable(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsGraphic(r) }) {
		return strconv.QuoteToGraphic(text)
	}
	return text
}

type tsvListing struct{ out io.Writer }

func (l tsvListing) add(object largeobject.Info) error {
	_, err := fmt.Fprintf(l.out, "%d\t%s\t%s\t%s\n", object.OID, sizeOr(`\N`, object.Size), tsvField(object.Owner), tsvField(object.Comment))
	return err
}

func (tsvListing) end() error { return nil }

var tsvEscapes = map[rune]string{'\\': `\\`, '\t': `\t`, '\n': `\n`, '\r': `\r`}

// tsvField escapes text as COPY's text format reads it, and leaves no control character.
func tsvField(text string) string {
	var field strings.Builder
	for text != "" {
		r, n := utf8.DecodeRuneInString(text)
		switch {
		case tsvEscapes[r] != "":
			field.WriteString(tsvEscapes[r])
		case unicode.IsControl(r), r == utf8.RuneError && n == 1:
			for _, b := range []byte(text[:n]) {
				fmt.Fprintf(&field, `\x%02x`, b)
			}
		default:
			field.WriteString(text[:n])
		}
		text = text[n:]
	}
	return field.String()
}

// A jsonListing is one array, with an object on each line.
type jsonListing struct {
	out     io.Writer
	started bool
}

type jsonObject struct {
	OID     types.OID   `json:"oid"`
	Size    *int64      `json:"size"`
	Owner   string      `json:"owner"`
	Grants  []jsonGrant `json:"grants"`
	Comment string      `json:"comment"`
}

type jsonGrant struct {
	Grantee   string `json:"grantee"`
	Privilege string `json:"privilege"`
	Grantable bool   `json:"grantable"`
	Grantor   string `json:"grantor"`
}

func (l *jsonListing) add(object largeobject.Info) error {
	entry := jsonObject{OID: object.OID, Owner: object.Owner, Comment: object.Comment}
	if object.Size >= 0 {
		entry.Size = &object.Size
	}
	if object.Grants != nil {
		entry.Grants = make([]jsonGrant, len(object.Grants))
	}
	for i, grant := range object.Grants {
		if entry.Grants[i] = jsonGrant(grant); grant.Grantee == "" {
			entry.Grants[i].Grantee = "public" // no role can have this name
		}
	}
	text, err := json.Marshal(entry)
	if err != nil {
		return err
	}
	before := ",\n"
	if !l.started {
		before, l.started = "[\n", true
	}
	_, err = fmt.Fprintf(l.out, "%s%s", before, text)
	return err
}

func (l *jsonListing) end() error {
	last := "[]\n"
	if l.started {
		last = "\n]\n"
	}
	_, err := io.WriteString(l.out, last)
	return err
}
