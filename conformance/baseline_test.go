package conformance

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The file stands for those in users' repositories, and must never be edited.
func TestBaselineOfVersion1(t *testing.T) {
	data, err := os.ReadFile("testdata/baseline-v1.json")
	require.NoError(t, err)
	baseline, err := ReadBaseline(strings.NewReader(string(data)))
	require.NoError(t, err)
	assert.Equal(t, &Baseline{Profile: SessionPooler, Checks: map[string]Status{
		"cancel.running": Error, "simple.select": Pass, "startup.minor-version": Fail, "startup.setting": Unsupported,
	}}, baseline)

	var written strings.Builder
	require.NoError(t, baseline.Write(&written))
	assert.JSONEq(t, string(data), written.String())
}

func TestBaselineReportsOnlyChange(t *testing.T) {
	baseline := Baseline{Checks: map[string]Status{"same": Fail, "broke": Pass, "mended": Fail, "not-run": Pass}}
	result := func(id string, status Status) Result { return Result{Check: Check{ID: id}, Status: status} }
	changed := []Result{result("broke", Unsupported), result("mended", Pass), result("new-failure", Fail)}
	report := &Report{Checks: append([]Result{result("same", Fail), result("new-pass", Pass)}, changed...)}
	assert.Equal(t, changed, baseline.Changes(report))

	baseline.Accept(report)
	assert.Empty(t, baseline.Changes(report))
	assert.Equal(t, Pass, baseline.Checks["not-run"])
}

func TestUnreadableFilesAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		`{"version": 2, "checks": []}`:             "has version 2",
		`{"checks": {}}`:                           "has version 0",
		`{"version": 1, "checks": {"a": "maybe"}}`: "unknown status",
		`{"version": 1, "checks": []}`:             "not a baseline",
		`{"version": 1`:                            "not a baseline",
	} {
		_, err := ReadBaseline(strings.NewReader(text))
		assert.ErrorContains(t, err, want, text)
	}
	for text, want := range map[string]string{
		`{"version": 2}`: "has version 2",
		`{"version": 1, "checks": [{"status": "maybe"}]}`: "unknown status",
		`{"version": 1, "checks": {}}`:                    "not a conformance report",
	} {
		_, err := ReadReport(strings.NewReader(text))
		assert.ErrorContains(t, err, want, text)
	}
}
