package conformance

import (
	"embed"
	"io/fs"
	"slices"
	"sync"
)

// A Check tests one rule of the protocol. Checks come from [Checks] and [Parse].
type Check struct {
	// ID names the check. A built-in check keeps its ID from release to release.
	ID string `json:"id"`
	// Rule says in one line what must hold.
	Rule string `json:"rule"`
	// Required says that the manual demands the rule. Otherwise it is only what
	// PostgreSQL is observed to do.
	Required bool `json:"required"`
	// Manual is the title of the section that the rule rests on, and ManualURL
	// the page that holds it.
	Manual    string `json:"manual,omitempty"`
	ManualURL string `json:"manual_url,omitempty"`

	script *script
}

// A script is the body of a check. It does not change once parsed.
type script struct {
	file  string
	needs []string
	steps []step
}

//go:embed checks/*.check
var checkFiles embed.FS

// areas orders the files so that a report reads from the simple to the subtle.
var areas = []string{
	"startup", "auth", "tls", "simple", "extended", "portal", "pipeline", "transaction", "copyin", "copyout",
	"fastpath", "largeobject", "cancel", "async", "error", "type", "framing", "session",
}

var builtin = sync.OnceValue(func() []Check {
	var all []Check
	for _, area := range areas {
		text, err := fs.ReadFile(checkFiles, "checks/"+area+".check")
		if err != nil {
			panic(err)
		}
		checks, err := Parse(area+".check", string(text))
		if err != nil {
			panic(err)
		}
		all = append(all, checks...)
	}
	return all
})

// Checks returns the built-in checks, in a slice that the caller may change.
func Checks() []Check { return slices.Clone(builtin()) }

// connections returns the most connections that the script has open at once.
func (s *script) connections() int {
	open, peak := map[string]bool{}, 1
	for _, step := range s.steps {
		open[step.session] = true
		if step.verb == "cancel" {
			peak = max(peak, len(open)+1)
		}
		peak = max(peak, len(open))
		if step.verb == "close" {
			delete(open, step.session)
		}
	}
	return peak
}
