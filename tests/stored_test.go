package tests

import (
	"path/filepath"
	"testing"

	"github.com/sieverw/sieverw/corpus"
)

// Each archive has the demo's program as one version of the formats rewrote it, and a campaign on that. None is ever made anew.
func TestStoredFilesStillOpen(t *testing.T) {
	archives, _ := filepath.Glob(root + "/tests/testdata/stored/*.tar.gz")
	if len(archives) == 0 {
		t.Fatal("no archives")
	}
	for _, archive := range archives {
		b := newBench(t)
		b.sh("tar xf %q", archive)
		queued := len(b.inputs(corpus.Queued))
		b.expect(b.must(sieverw, "triage", "out"), "SIG")
		b.must(sieverw, "report", "out")
		s := b.fuzz(1000, "-t", "string:%u tiles", "--", "./records.sieve", "@@")
		if !s.Reached || s.Crashes == 0 || s.Runs <= 1000 || s.Executor != "snapshot" || len(b.inputs(corpus.Queued)) < queued {
			t.Errorf("%s resumes as %+v", archive, s)
		}
	}
}

// Each archive has the record and the inputs of a patch's test, as one version of the format wrote them.
func TestStoredPatchesStillOpen(t *testing.T) {
	archives, _ := filepath.Glob(root + "/tests/testdata/stored/patch/*.tar.gz")
	if len(archives) == 0 {
		t.Fatal("no archives")
	}
	for _, archive := range archives {
		b := newBench(t)
		b.sh("tar xf %q; mv out moved", archive)
		b.expect(b.must(sieverw, "triage", "moved"), `(?s)1\. fixed.*input: moved/differences/id:.*4\. output.*5 of 5 changes reached`)
		b.must(sieverw, "report", "moved")
		b.expect(b.read("moved/report.html"), `\|m1\|`)
	}
}
