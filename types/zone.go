package types

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// zone is what is known about a TimeZone setting.
type zone struct {
	name  string
	loc   *time.Location // nil if Go cannot tell the offset at a given instant
	posix []abbreviation // the one or two offsets of a POSIX specification
}

type abbreviation struct {
	name   string
	offset int // seconds east
}

var utcZone = &zone{name: "UTC", loc: time.UTC}

// maxZones bounds the cache, as there is no end of POSIX specifications.
const maxZones = 2048

var zones = struct {
	sync.Mutex
	byName map[string]*zone
}{byName: map[string]*zone{}}

func loadZone(name string) *zone {
	switch name {
	case "UTC", "Etc/UTC", "Etc/UCT", "Etc/Universal", "Etc/Zulu":
		return utcZone
	}
	zones.Lock()
	defer zones.Unlock()
	if z, ok := zones.byName[name]; ok {
		return z
	}
	z := &zone{name: strings.Clone(name)}
	// These names would load the client's own zone, not the server's.
	local := name == "" || name == "Local" || name == "localtime"
	if loc, err := time.LoadLocation(z.name); err == nil && !local {
		z.loc = loc
	} else if z.posix = parsePOSIXZone(z.name); len(z.posix) == 1 {
		z.loc = fixedZone(z.posix[0].offset)
	}
	if len(zones.byName) >= maxZones {
		clear(zones.byName)
	}
	zones.byName[z.name] = z
	return z
}

// parsePOSIXZone reads STD offset [DST [offset]] and ignores the rules after it.
func parsePOSIXZone(spec string) []abbreviation {
	spec, _, _ = strings.Cut(spec, ",")
	var found []abbreviation
	for c := (cursor{rest: []byte(spec)}); !c.done(); {
		var name []byte
		if c.skip('<') {
			name = c.until(">")
			c.expect('>')
		} else {
			name = c.until("+-0123456789")
		}
		var offset int
		if c.done() && len(found) == 1 {
			offset = found[0].offset + 3600
		} else {
			offset = -c.offset() // POSIX counts westwards
		}
		if c.failed || len(found) == 2 {
			return nil
		}
		found = append(found, abbreviation{string(name), offset})
	}
	return found
}

const quarterHour = 15 * 60

// fixedZones spares an allocation per value for the offsets in use today.
var fixedZones [2*64 + 1]atomic.Pointer[time.Location]

func fixedZone(offset int) *time.Location {
	i := offset/quarterHour + len(fixedZones)/2
	if offset%quarterHour != 0 || i < 0 || i >= len(fixedZones) {
		return time.FixedZone("", offset)
	}
	loc := fixedZones[i].Load()
	if loc == nil {
		loc = time.FixedZone("", offset)
		fixedZones[i].Store(loc)
	}
	return loc
}

// at returns the instant t in the session's zone if that agrees with the
// offset that the server printed, and at that offset otherwise.
func (z *zone) at(t time.Time, offset int) time.Time {
	if z == utcZone && offset == 0 {
		return t.UTC()
	}
	if z.loc != nil {
		local := t.In(z.loc)
		if _, actual := local.Zone(); actual == offset {
			return local
		}
	}
	return t.In(fixedZone(offset))
}

var errUnsettledZone = errors.New("the request may have changed TimeZone, and this DateStyle prints no offset; set DateStyle to ISO")

// resolve finds the offset behind an abbreviation, which is all that the
// styles other than ISO print. wall is the clock's reading, taken as UTC.
func (z *zone) resolve(wall time.Time, name string) (int, error) {
	offset, matches := 0, 0
	match := func(candidate int) {
		if matches == 0 || candidate != offset {
			offset = candidate
			matches++
		}
	}
	switch {
	case z.posix != nil:
		for _, a := range z.posix {
			// The server prints at most ten bytes of a name.
			if strings.EqualFold(a.name[:min(len(a.name), 10)], name) {
				match(a.offset)
			}
		}
	case z.loc != nil:
		for shift := -24 * time.Hour; shift <= 24*time.Hour; shift += 12 * time.Hour {
			_, candidate := wall.Add(shift).In(z.loc).Zone()
			actualName, actual := wall.Add(-time.Duration(candidate) * time.Second).In(z.loc).Zone()
			if actual == candidate && actualName == name {
				match(candidate)
			}
		}
	}
	if matches != 1 {
		return 0, fmt.Errorf("%q does not name one offset in TimeZone %s, and this DateStyle prints no other; set DateStyle to ISO", name, z.name)
	}
	return offset, nil
}
