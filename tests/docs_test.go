package tests

import (
	"strings"
	"testing"
)

// A figure that the search was tuned on says less than one that it was not, so the README must say which each is.
func TestReadmeSaysWhatTheSearchWasTunedOn(t *testing.T) {
	b := &bench{TB: t, dir: root}
	figures := 0
	for line := range strings.Lines(b.read("README.md")) {
		if strings.Contains(line, "× sooner") {
			figures++
			b.expect(line, "tuned on")
		}
	}
	if figures == 0 {
		t.Error("the README gives no figure for the search")
	}
}
