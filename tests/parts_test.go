package tests

import (
	"strings"
	"testing"

	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/internal/tool/replay"
)

// checkRepeats wants one cause, and that its command crashes with no sieverw.
func (b *bench) checkRepeats(code int) *replay.Group {
	b.Helper()
	var triage replay.Triage
	b.decode(b.must("sieverw", "triage", "out", "--json"), &triage)
	if len(triage.Groups) != 1 {
		b.Fatalf("triage has %+v", triage)
	}
	if o := b.run("sh", "-c", triage.Groups[0].Command+"; exit $?"); o.code != code {
		b.Errorf("%s\nends with %+v", triage.Groups[0].Command, o)
	}
	return triage.Groups[0]
}

func TestArgumentsVariablesAndFilesAreParts(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.sh("gcc -O1 -w $DATA/programs/parts.c -o program; sieverw rewrite program; echo mode=new > outside.conf")
	for _, c := range []struct {
		way, flags string
		smallest   []byte
	}{
		{"variable", "--input-env QUERY_STRING -- ./program.sieve", []byte("page=admin")},
		{"early", "--input-env QUERY_STRING -- ./program.sieve", []byte("page=admin")},
		{"written", "--input-arg 1 -- ./program.sieve --oldest", []byte("--legacy")},
		{"post", "--input-env REQUEST_METHOD --env REQUEST_METHOD=GET --input-file - -- ./program.sieve", session("POST", "name=root")},
		{"argument", "--input-arg 1 -- ./program.sieve --fast @@", session("--legacy", "deep")},
		{"argument", "--input-arg 1 --executor fork -- ./program.sieve --legacy @@", session("--legacy", "deep")},
		{"files", "--input-file etc/a.conf -- ./program.sieve etc/a.conf @@", session("mode=old", "deep")},
		{"files", "--input-file b --input-file a -- ./program.sieve a b", session("deep", "mode=old")},
	} {
		b.sh("rm -rf out small")
		status := b.fuzz(200_000, append([]string{"--stop-on", "crash", "--env", "WAY=" + c.way}, strings.Fields(c.flags)...)...)
		if status.ForkRuns > 0 || status.Disagreements > 0 || status.Executor == "fork" != strings.Contains(c.flags, "fork") {
			t.Errorf("%s: got %+v", c.flags, status)
		}
		b.checkRepeats(134)
		b.must("sieverw", "minimize", b.inputs(corpus.Crashes)[0], "-o", "small")
		if b.read("small") != string(c.smallest) {
			t.Errorf("%s: minimize leaves %q", c.flags, b.read("small"))
		}
	}
	b.sh("rm -rf out")
	b.fuzz(200_000, "--stop-on", "crash", "--env", "WAY=files", "--input-file", b.path("outside.conf"),
		"--", "./program.sieve", b.path("outside.conf"), "@@")
	if b.read("outside.conf") != "mode=new\n" {
		t.Errorf("the user's file has become %q", b.read("outside.conf"))
	}
}

func TestMistakesInPartsAreNamed(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.sh("gcc -O1 -w $DATA/programs/parts.c -o program; sieverw rewrite program")
	for command, want := range map[string]string{
		"-- ./program.sieve":                                 "looks like a CGI program, so give --input-env QUERY_STRING",
		"--input-env UNUSED -- ./program.sieve":              "looked at none of the parts",
		"--input-arg 2 -- ./program.sieve a":                 "not one of the program's 1 arguments",
		"--input-arg 1 -- ./program.sieve @@":                "the argument that has @@",
		"--input-env A=b -- ./program.sieve":                 "takes a variable's name",
		"--input-env LD_PRELOAD -- ./program.sieve":          "read before the program starts",
		"--input-file ../a -- ./program.sieve":               "names no file in the program's scratch folder",
		"--input-file a --input-file ./a -- ./program.sieve": "one part twice",
		"--input-env A --max-len 8 -- ./program.sieve @@":    "give at least 9",
	} {
		b.expect(b.run("sh", "-c", "rm -rf out; sieverw fuzz -o out --runs 10 "+command).stderr, want)
	}
}
