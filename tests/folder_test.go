package tests

import (
	"os"
	"strings"
	"testing"

	"github.com/sieverw/sieverw/corpus"
)

func TestAResumeThatCannotStartChangesNothing(t *testing.T) {
	b := misbehaving(t)
	b.fuzz(3000, "-t", "goal", "-i", "seeds", "program.sieve", "crashes", "@@")
	const listing = "find out -type f | sort | xargs cksum"
	before := b.sh(listing)
	for _, mistake := range [][]string{{"program.sieve", "ignores", "@@"}, {"-t", "gaol", "program.sieve", "crashes", "@@"}} {
		if o := b.run(append([]string{sieverw, "fuzz", "-o", "out"}, mistake...)...); o.code != 1 || b.sh(listing) != before {
			t.Errorf("%q gave %+v, and left\n%s", mistake, o, b.sh(listing))
		}
	}
}

func TestResumingAddsNoEdgeTwice(t *testing.T) {
	b, command, seeds := prepare(t, "xmlwf")
	for range 3 {
		b.fuzz(500, append([]string{"-i", seeds, "--"}, command...)...)
	}
	known := map[[3]int32]bool{}
	for _, edge := range b.knowledge().Edges {
		if known[edge] {
			t.Fatalf("%v is there twice", edge)
		}
		known[edge] = true
	}
	if len(known) == 0 {
		t.Error("no edges")
	}
}

func TestAStrangersFilesAreLeftAlone(t *testing.T) {
	b := misbehaving(t)
	for _, name := range []string{"status.json", "campaign.json", "knowledge.json"} {
		for _, content := range []string{`{"version": 1, "state": "deployed"}`, "notes"} {
			b.check(os.RemoveAll(b.path("out")))
			b.write("out/"+name, content)
			o := b.run(sieverw, "fuzz", "-o", "out", "--runs", "10", "program.sieve", "plain", "@@")
			if o.code != 1 || !strings.Contains(o.stderr, name) || b.read("out/"+name) != content || b.sh("ls out") != name+"\n" {
				t.Errorf("%s holding %s: %+v", name, content, o)
			}
		}
	}
}

func TestAFLCannotEmptyALiveCampaign(t *testing.T) {
	need(t, "afl-fuzz")
	for _, name := range []string{"AFL_SKIP_CPUFREQ", "AFL_NO_AFFINITY", "AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES"} {
		t.Setenv(name, "1")
	}
	b := misbehaving(t)
	c := b.start(sieverw, "fuzz", "-o", "out", "-i", "seeds", "program.sieve", "crashes", "@@")
	b.eventually("it finds a crash", func() bool { return len(b.inputs(corpus.Crashes)) > 0 })
	crash := b.inputs(corpus.Crashes)[0]
	o := b.run("afl-fuzz", "-i", "seeds", "-o", "out", "-E", "10", "--", "./program.sieve", "plain", "@@")
	b.check(c.Process.Signal(os.Interrupt))
	b.check(c.Wait())
	b.expect(o.stdout+o.stderr, "is in use")
	b.read(crash)

	o = b.run("flock", "out/default", sieverw, "fuzz", "-o", "out", "--runs", "10", "program.sieve", "crashes", "@@")
	b.expect(o.stderr, "AFL\\+\\+ is running")
}

func TestADeletedFolderIsNoFullDisk(t *testing.T) {
	for _, executor := range []string{"snapshot", "fork"} {
		b := misbehaving(t)
		var stderr strings.Builder
		c := b.command(sieverw, "fuzz", "-o", "out", "--executor", executor, "program.sieve", "plain", "@@")
		c.Stderr = &stderr
		b.check(c.Start())
		b.eventually("it runs", func() bool { return b.status("out").Runs > 0 })
		b.sh("mv out gone; rm -rf gone")
		if err := c.Wait(); err == nil || strings.Contains(stderr.String(), "space") {
			t.Errorf("%s: %v: %s", executor, err, &stderr)
		}
		b.expect(stderr.String(), "deleted")
	}
}

func TestUnreadableFindingsStopAResume(t *testing.T) {
	b := misbehaving(t)
	b.fuzz(100, "program.sieve", "plain", "@@")
	b.sh("rmdir out/default/crashes; touch out/default/crashes")
	b.expect(
		b.run(sieverw, "fuzz", "-o", "out", "--runs", "10", "program.sieve", "plain", "@@").stderr,
		"cannot read .*crashes",
	)
}

func TestAnInputFromAStoreIsCutToTheLimit(t *testing.T) {
	b := misbehaving(t)
	b.write("seeds/a", "go"+strings.Repeat("-", 500))
	b.must(sieverw, "fuzz", "-o", "other", "-i", "seeds", "--runs", "1", "--share", "store", "program.sieve", "plain", "@@")
	b.fuzz(5, "--max-len", "16", "--share", "store", "program.sieve", "plain", "@@")
	if got := b.sh("cat out/default/queue/*sync:store*"); got != "go"+strings.Repeat("-", 14) {
		t.Errorf("queued %q", got)
	}
}
