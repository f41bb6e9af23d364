package tests

import (
	"strings"
	"testing"

	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/internal/tool/inspect"
)

func vendor(t testing.TB, flags string) *bench {
	b := newBench(t)
	b.sh("gcc -O1 -w -shared -fPIC $DATA/programs/vendor.c -o full.so; strip full.so -o libvendor.so")
	b.sh("PATH=/nowhere %s rewrite libvendor.so -o vendor.sieve %s", sieverw, flags)
	return b
}

func calls(texts ...string) (flags []string) {
	for _, text := range texts {
		flags = append(flags, "--call", text)
	}
	return append(flags, "--", "./vendor.sieve")
}

func TestCallsNeedNoProgram(t *testing.T) {
	t.Parallel()
	b := vendor(t, "")
	for _, c := range []struct {
		calls    []string
		code     int
		smallest string
	}{
		{[]string{"p = parser_new(3)", "parser_feed(p, data, size)", "free(p)"}, 134, "deep00"},
		{[]string{"overread(data, size)"}, 139, "O000"},
		{[]string{`takes_all(text, path, out, -1, "a b;\n", 1, 2, 0x10)`}, 134, "TEXT"},
		{[]string{"d = document_read(data, size)", "document_walk(d)"}, 134, "D000000"},
	} {
		b.sh("rm -rf out small")
		status := b.fuzz(200_000, append([]string{"--stop-on", "crash"}, calls(c.calls...)...)...)
		if status.Executor != "snapshot" || status.ForkRuns > 0 || status.Disagreements > 0 {
			t.Errorf("%s: got %+v", c.calls, status)
		}
		if group := b.checkRepeats(c.code); group.Culprits()[0].Module != "libvendor.so" || group.CalledDirectly {
			t.Errorf("%s: the crash is %s", c.calls, group.Title)
		}
		b.must("sieverw", "minimize", b.inputs(corpus.Crashes)[0], "-o", "small")
		if b.read("small") != c.smallest {
			t.Errorf("%s: minimize leaves %q", c.calls, b.read("small"))
		}
	}
}

func TestCallsAreDirectedAndTripped(t *testing.T) {
	t.Parallel()
	b := vendor(t, "--heap-checks")
	target := b.symbols("full.so")["deep"] // a bare address is one in the library
	var listing inspect.Listing
	b.decode(b.must("sieverw", "inspect", "vendor.sieve", "-t", target, "--json"), &listing)
	if len(listing.Suggested) != 1 || listing.Suggested[0].Call != "parser_feed(object, data, size)" || !listing.Reachable {
		t.Errorf("inspect suggests %+v", listing.Suggested)
	}
	for _, f := range listing.Functions {
		if f.Module != "libvendor.so" || f.Addr.String() == b.symbols("full.so")["render"] && !f.Tripwired {
			t.Errorf("inspect lists %+v", f)
		}
	}
	for _, kind := range []string{"snapshot", "fork"} {
		b.sh("rm -rf out")
		flags := []string{"-t", target, "--stop-on", "reach", "--executor", kind}
		status := b.fuzz(50_000, append(flags, calls("p = parser_new(3)", "parser_feed(p, data, size)")...)...)
		if status.State != "FUZZ" || status.TrippedRuns == 0 || status.Disarmed != "" || status.Widenings > 0 {
			t.Errorf("%s: got %+v", kind, status)
		}
	}
	b.sh("rm -rf out")
	b.fuzz(100, append([]string{"--stop-on", "crash"}, calls("p = parser_new(3)", "free(p)", "parser_feed(p, data, size)")...)...)
	b.expect(b.must("sieverw", "triage", "out"), "use-after-free")
}

func TestACallIntoAProgramComesAfterItsStart(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.sh("gcc -O1 -w -DPROGRAM $DATA/programs/vendor.c -o full; strip full -o vendor; sieverw rewrite vendor")
	symbols := b.symbols("full")
	status := b.fuzz(100_000, append([]string{"--stop-on", "crash", "-t", symbols["deep"]}, calls(symbols["handle"]+"(data, size)")...)...)
	if status.Executor != "snapshot" || status.Disagreements > 0 || !strings.HasPrefix(b.read(b.inputs(corpus.Crashes)[0]), "magic") {
		t.Errorf("got %+v", status)
	}
	b.expect(b.checkRepeats(134).Title, "may not be reachable from real input")
}

func TestMistakesInCallsAreShown(t *testing.T) {
	t.Parallel()
	b := vendor(t, "")
	for call, want := range map[string]string{
		"parser_feed(q, data)":  `earlier result's name here\n  parser_feed\(q, data\)\n {14}\^`,
		"x = parser_fed(data)":  `parser_feed.*\n  x = parser_fed\(data\)\n {6}\^`,
		"parser_feed+4(data)":   "not the start of a function",
		"parser_new(3)":         "no --call takes the input",
		"parser_feed(data size": `needs a comma`,
	} {
		b.expect(b.run(append([]string{"sieverw", "fuzz", "-o", "out"}, calls(call)...)...).stderr, want)
	}
	b.expect(b.run("sieverw", "fuzz", "-o", "out", "--", "./vendor.sieve").stderr, "is a library, so name the calls")
	b.expect(b.run("./vendor.sieve").stderr, "--call")
}
