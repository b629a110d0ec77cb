package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/pqwire/pqwire/internal/testing/cluster"
)

var initialisms = map[string]string{
	"SQL": "SQL", "SQLCLIENT": "SQLClient", "SQLSERVER": "SQLServer", "SQLCONNECTION": "SQLConnection", "SQLSTATE": "SQLSTATE",
	"XML": "XML", "JSON": "JSON", "IO": "IO", "FDW": "FDW", "PLPGSQL": "PLpgSQL",
}

func goName(macro string) string {
	var name strings.Builder
	for word := range strings.SplitSeq(strings.TrimPrefix(macro, "ERRCODE_"), "_") {
		name.WriteString(cmp.Or(initialisms[word], word[:1]+strings.ToLower(word[1:])))
	}
	return name.String()
}

func writeCodes(server *cluster.Cluster) error {
	share, err := server.SQL(`SELECT setting FROM pg_config WHERE name = 'SHAREDIR'`)
	if err != nil {
		return err
	}
	text, err := os.ReadFile(filepath.Join(strings.TrimSpace(share), "errcodes.txt"))
	if err != nil {
		return err
	}
	var classes, codes, pqClasses, pqCodes, names strings.Builder
	var className string
	for line := range strings.Lines(string(text)) {
		// Code, kind, C macro and condition name. A macro's alias has no condition name.
		f := strings.Fields(line)
		if len(f) != 4 || !strings.HasPrefix(f[2], "ERRCODE_") {
			continue
		}
		if class, general := strings.CutSuffix(f[0], "000"); general {
			className = goName(f[2])
			fmt.Fprintf(&classes, "Class%s = %q\n", className, class)
			fmt.Fprintf(&pqClasses, "Class%s = Class(%q)\n", goName(f[2]), class)
		}
		// Package sqlstate uses the manual's condition names. Where codes share one, those
		// whose macro is qualified get the name of their class in front.
		name := goName(strings.ToUpper(f[3]))
		if name != goName(f[2]) && strings.Count(string(text), " "+f[3]+"\n") > 1 {
			name = className + name
		}
		fmt.Fprintf(&codes, "%s = %q\n", name, f[0])
		fmt.Fprintf(&pqCodes, "%s = Code(%q)\n", goName(f[2]), f[0])
		fmt.Fprintf(&names, "%q: %q,\n", f[0], f[3])
	}
	err = write("../sqlstate/codes.go", "errcodes.txt", fmt.Sprintf(`package sqlstate

// The classes of error codes, as [Class] returns them.
const (
%s)

// The error codes.
const (
%s)

var names = map[string]string{
%s}
`, &classes, &codes, &names))
	if err != nil {
		return err
	}
	return write("pqerror/codes.go", "errcodes.txt", fmt.Sprintf(`package pqerror

// The classes of error codes.
var (
%s)

// The error codes.
var (
%s)
`, &pqClasses, &pqCodes))
}

// OIDs below 10000 are the same in every version. The types in the VALUES list
// are gone from the server, but programs still name them.
const typesQuery = `
SELECT oid::int, typname::text FROM pg_type WHERE oid < 10000
UNION VALUES (210, 'smgr'), (702, 'abstime'), (703, 'reltime'), (704, 'tinterval'),
	(1023, '_abstime'), (1024, '_reltime'), (1025, '_tinterval'), (2282, 'opaque')
ORDER BY 1, 2`

func writeOIDs(server *cluster.Cluster) error {
	rows, err := server.SQL(typesQuery)
	if err != nil {
		return err
	}
	var constants, names strings.Builder
	previous := ""
	for line := range strings.Lines(rows) {
		oid, name, _ := strings.Cut(strings.TrimSpace(line), "|")
		fmt.Fprintf(&constants, "T_%s Oid = %s\n", name, oid)
		if oid != previous { // smgr's OID has been reused
			fmt.Fprintf(&names, "T_%s: %q,\n", name, strings.ToUpper(name))
		}
		previous = oid
	}
	return write("oid/types.go", "pg_type", fmt.Sprintf(`package oid

// The OIDs of the built-in types.
const (
%s)

// TypeName holds each type's name in upper case.
var TypeName = map[Oid]string{
%s}
`, &constants, &names))
}
