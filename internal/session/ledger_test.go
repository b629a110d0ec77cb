package session

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheLedgerAcceptsOnlyRepliesThatAreOwed(t *testing.T) {
	letters := map[rune]request{
		'P': parseRequest, 'B': bindRequest, 'D': describeStatementRequest, 'd': describePortalRequest, 'E': executeRequest,
		'C': closeRequest, 'S': syncRequest, 'Q': queryRequest, 'F': callRequest, 'c': copyEndRequest,
	}
	for _, c := range []struct{ sent, accepted, refused string }{
		{"PBdES", "12TDDCZ", ""}, {"PDS", "1tnZ", ""}, {"BECS", "2Ds3Z", ""}, {"PBESPS", "EZ1Z", ""},
		{"BES", "2CEZ", ""}, {"Q", "TDCCIZ", ""}, {"Q", "TDEZ", ""}, {"FF", "VZEZ", ""}, {"Qc", "GCZ", ""},
		{"BEcS", "2GEZ", ""}, {"Q", "HddcCZ", ""}, {"Qc", "WdcCZ", ""},
		{"", "", "Z"}, {"", "", "E"}, {"Q", "", "Z"}, {"Q", "", "D"}, {"Q", "TD", "s"}, {"Q", "G", "C"}, {"Q", "H", "C"},
		{"Q", "E", "C"}, {"PBES", "E", "2"}, {"D", "", "T"}, {"E", "", "T"}, {"F", "", "Z"},
	} {
		var l ledger
		for _, letter := range c.sent {
			l.stage(letters[letter])
		}
		l.publish()
		for _, typ := range []byte(c.accepted) {
			assert.True(t, l.accept(typ), "%c in %v", typ, c)
		}
		if c.refused != "" {
			assert.False(t, l.accept(c.refused[0]), c)
		} else {
			assert.Equal(t, noRequest, l.front(), c)
		}
	}
}
