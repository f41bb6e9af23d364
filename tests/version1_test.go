package tests

import (
	"slices"
	"testing"

	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/internal/campaign/record"
)

func unpacked(t *testing.T, archive string) *bench {
	b := newBench(t)
	b.sh("tar xf $DATA/%s.tar.gz", archive)
	return b
}

func (b *bench) knowledge() (k record.Knowledge) {
	b.decode(b.read("out/"+record.KnowledgeFile), &k)
	return k
}

func TestVersion1KeepsItsEdgesWithNoOriginal(t *testing.T) {
	b := unpacked(t, "version1/modules")
	before, file := b.knowledge(), b.read("modules.sieve")
	b.sh("rm out/default/queue/*") // so that no input teaches the edges again
	s := b.fuzz(1, "--", "./modules.sieve", "@@")
	after := b.knowledge()
	unchanged := after.Rewrite == before.Rewrite && b.read("modules.sieve") == file
	if s.Executor != "snapshot" || !unchanged || len(before.Edges) == 0 {
		t.Errorf("%s became %s, under %+v", before.Rewrite, after.Rewrite, s)
	}
	for _, edge := range before.Edges {
		if !slices.Contains(after.Edges, edge) {
			t.Errorf("the edge %v is lost", edge)
		}
	}
}

func TestVersion1CampaignResumesOnAFreshRewrite(t *testing.T) {
	b := unpacked(t, "stored/1")
	queued := len(b.inputs(corpus.Queued))
	b.must(sieverw, "rewrite", "records")
	s := b.fuzz(1000, "-t", "string:%u tiles", "--", "./records.sieve", "@@")
	if !s.Reached || s.Crashes == 0 || len(b.inputs(corpus.Queued)) < queued {
		t.Errorf("it resumes as %+v", s)
	}
}

func TestVersion1SharesAStoreWithAFreshRewrite(t *testing.T) {
	b := unpacked(t, "stored/1")
	b.must(sieverw, "rewrite", "records", "-o", "fresh")
	b.fuzz(100, "--share", "store", "--", "./records.sieve", "@@")
	b.must(sieverw, "fuzz", "-o", "new", "--runs", "300", "--seed", "1", "--share", "store",
		"-t", "string:%u tiles", "--stop-on", "reach", "--", "./fresh", "@@")
}

func TestVersion1LibrariesAndHeapChecks(t *testing.T) {
	for _, executor := range []string{"auto", "fork"} {
		b := unpacked(t, "version1/modules")
		b.sh("rm -r out; mkdir seeds; for s in nA plA h; do printf $s > seeds/$s; done")
		s := b.fuzz(5000, "--executor", executor, "-i", "seeds", "-t", "libneeded.so:in_needed", "-t", "libplugin.so:in_plugin",
			"--stop-on", "reach", "--", "./modules.sieve", "@@")
		b.expect(executor+s.Executor, "autosnapshot|forkfork")
		b.expect(b.must(sieverw, "triage", "out"), "heap")
	}
}
