package conformance

import (
	"encoding/json"
	"fmt"
	"io"
)

const baselineVersion = 1

// A Baseline holds the statuses that a team has accepted, so that its tests can
// fail on change alone. Its file is JSON with one check to a line.
type Baseline struct {
	Profile Profile           `json:"profile"`
	Checks  map[string]Status `json:"checks"`
}

type baselineFile struct {
	Version int `json:"version"`
	Baseline
}

// ReadBaseline reads what [Baseline.Write] wrote, in this release or an earlier one.
func ReadBaseline(r io.Reader) (*Baseline, error) {
	var raw json.RawMessage
	var header struct{ Version int }
	if err := decodeJSON(r, &raw); err != nil {
		return nil, fmt.Errorf("not a baseline: %w", err)
	}
	// The version comes first, as another version may give the rest another shape.
	if err := json.Unmarshal(raw, &header); err == nil && header.Version != baselineVersion {
		return nil, fmt.Errorf("the baseline has version %d, and this release reads version %d", header.Version, baselineVersion)
	}
	var file baselineFile
	if err := json.Unmarshal(raw, &file); err != nil {
		return nil, fmt.Errorf("not a baseline: %w", err)
	}
	for id, status := range file.Checks {
		if !status.valid() {
			return nil, fmt.Errorf("check %q has the unknown status %q", id, status)
		}
	}
	return &file.Baseline, nil
}

// Write writes the baseline's file.
func (b *Baseline) Write(w io.Writer) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(baselineFile{Version: baselineVersion, Baseline: *b})
}

// Accept records the statuses in report, and keeps those of checks that it lacks.
func (b *Baseline) Accept(report *Report) {
	if b.Checks == nil {
		b.Checks = map[string]Status{}
	}
	b.Profile = report.Profile
	for _, result := range report.Checks {
		b.Checks[result.ID] = result.Status
	}
}

// Changes returns the results in report whose status is not the baseline's, for
// better or worse. A check that the baseline lacks counts only if its status is
// Fail or Error.
func (b *Baseline) Changes(report *Report) []Result {
	var changes []Result
	for _, result := range report.Checks {
		was, known := b.Checks[result.ID]
		if known && was != result.Status || !known && (result.Status == Fail || result.Status == Error) {
			changes = append(changes, result)
		}
	}
	return changes
}
