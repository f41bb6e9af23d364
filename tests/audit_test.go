package tests

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/fuzzer"
	"github.com/sieverw/sieverw/internal/campaign/record"
)

func audited(t *testing.T, flags string) *bench {
	b := newBench(t)
	b.sh("gcc -O2 -w -fno-builtin %s $DATA/programs/audited.c -o program; sieverw rewrite program", flags)
	for _, letter := range "abcdefghi" {
		b.write("seeds/"+string(letter), string(letter)+"some text, and more than is needed")
	}
	return b
}

func siteIn(b *bench, s *fuzzer.Status, function string) fuzzer.TargetStatus {
	b.Helper()
	i := slices.IndexFunc(s.Targets, func(t fuzzer.TargetStatus) bool { return t.Function == function })
	if i < 0 {
		b.Fatalf("no site is in %s", function)
	}
	return s.Targets[i]
}

func TestAnAuditSaysWhatEachInputControls(t *testing.T) {
	t.Parallel()
	b := audited(t, "")
	s := b.fuzz(40_000, "-t", "calls:dangerous", "-i", "seeds", "program.sieve", "@@")
	for function, want := range map[string][]int{
		"constant": {}, "source": {2}, "size": {3}, "bytes": {2}, "destination": {1}, "format": {3}, "chosen": {}, "printed": {4}, "timed": {},
		"helper": {2},
	} {
		site := siteIn(b, s, function)
		if site.Controlled == nil || !slices.Equal(site.Controlled, want) || len(b.read(site.Input)) > 4 {
			t.Errorf("%s: the proof %q controls %v, want %v", function, b.read(site.Input), site.Controlled, want)
		}
	}
	if missed := siteIn(b, s, "optional"); missed.Reached || missed.Callee != "strcpy" || missed.Blocked.ByInput || !missed.Blocked.CutOff {
		t.Errorf("%+v", missed.Blocked)
	}
	b.expect(b.must(sieverw, "status", "out"), `(?s)10 of 12 sites reached.* format .*3 \(format\).* size .*3 \(size\).* none .*not reached.* optional `)

	if !slices.EqualFunc(s.Targets, b.fuzz(2000).Targets, func(x, y fuzzer.TargetStatus) bool {
		return x.Name == y.Name && x.Input == y.Input && slices.Equal(x.Controlled, y.Controlled)
	}) {
		t.Error("the folder alone does not bring the proofs back")
	}
}

func TestCallSitesAreNamedByGlobsAndInTheirCheckedForms(t *testing.T) {
	t.Parallel()
	b := audited(t, "-fbuiltin -D_FORTIFY_SOURCE=2")
	o := b.run(sieverw, "fuzz", "-o", "out", "--runs", "3000", "--seed", "1", "-t", "calls:s*printf, gets", "-i", "seeds", "--stop-on", "reach",
		"program.sieve", "@@")
	b.expect(o.stderr, `(?s)note: calls:gets matches no call; the nearest imports are .*4 of 4 sites reached.*__sprintf_chk at 0x\w+ +printed +6 \(source\)`)
	for spec, want := range map[string]string{
		"calls:strcyp": "nearest imports are strcpy", "calls:": "names no import", "calls:[a": "not closed", "calls:zz*": "matches no call; the nearest",
	} {
		o := b.run(sieverw, "inspect", "program.sieve", "-t", spec)
		if o.code != 1 || !strings.Contains(o.stderr, want) {
			t.Errorf("%s: exit %d, and %s", spec, o.code, o.stderr)
		}
	}
}

func TestASiteThatABranchGoesToIsKeptWithItsCampaign(t *testing.T) {
	t.Parallel()
	need(t, "clang")
	b := newBench(t)
	b.write("tail.c", `#include <stdio.h>
		__attribute__((noinline)) void say(char *text, int loud) { if (loud) puts(text); }
		int main(void) { char line[9] = ""; fread(line, 1, 8, stdin); say(line, *line == '!'); }`)
	b.sh("clang -Os -w tail.c -o program; objdump -d program | grep -q 'jne.*puts@plt'; sieverw rewrite program")
	first := b.fuzz(5000, "-t", "calls:puts", "program.sieve")
	again := b.fuzz(1000)
	if !first.Reached || !again.Reached || !slices.Equal(again.Targets[0].Controlled, []int{1}) {
		t.Errorf("%+v, and then %+v", first.Targets, again.Targets)
	}
}

func TestACommandThatAnInputMakesStaysContained(t *testing.T) {
	t.Parallel()
	b := audited(t, "")
	b.sh("rm seeds/*; printf 'jx!' > seeds/crash; printf jx > seeds/plain")
	s := b.fuzz(20_000, "-t", "calls:system", "--env", "COMMANDS=1", "--stop-on", "reach", "-i", "seeds", "program.sieve", "@@")
	if site := s.Targets[0]; site.Risk != "command" || site.Warning == "" || !strings.Contains(site.Input, "warning:") {
		t.Fatalf("%+v %+v", site, site.Call)
	}
	b.expect(b.run(sieverw, "replay", "--gdb", s.Targets[0].Input).stderr, "outside containment")
	b.expect(b.must(sieverw, "triage", "out"), `(?s)warning: the program runs a command.*to repeat: sieverw replay `)
	need(t, "unzip")
	b.expect(b.sh("sieverw report out --bundle b.zip; unzip -p b.zip repeat.sh"), `not run in the original build`)
	b.expect(b.read("out/report.html"), "Warning: the program runs a command")
}

// manySites writes a program with ten calls in each of some functions. Two bytes pick the function, and each call needs a word.
// Start-up makes one more call.
func manySites(t *testing.T, functions int) *bench {
	var source, picks strings.Builder
	for f := range functions {
		fmt.Fprintf(&source, "KEEP void f%d(void) {\n", f)
		for i := range 10 {
			fmt.Fprintf(&source, "  if (*(volatile int *)(in + 4) == %#x) strcpy(room, TEXT + %d), sink++;\n", 0x41424344+0x10203*(10*f+i), 8+i)
		}
		source.WriteString("}\n")
		fmt.Fprintf(&picks, "  if (in[0] == %d && in[1] == %d && argc > %d) f%d(), sink++;\n", f+1, f+2, f/10, f)
	}
	b := newBench(t)
	b.write("many.c", `#include "case.h"
		static char room[8192];`+source.String()+"int main(int argc, char **argv) { strcpy(room, *argv); load(argv[1]);\n"+picks.String()+"}")
	b.sh("gcc -O1 -w -fno-builtin -I $DATA/cases many.c -o program; sieverw rewrite program")
	b.write("seeds/a", "some bytes that are enough for all")
	return b
}

func TestManyTargetsAreTakenInGroupsWithTripwiresOfTheirOwn(t *testing.T) {
	t.Parallel()
	b := manySites(t, 24) // the last four need an option
	s, reached := b.fuzz(400_000, "-t", "calls:strcpy", "-i", "seeds", "program.sieve", "@@"), 0
	for _, site := range s.Targets {
		if site.Reached && site.Input != "" {
			reached++
		} else if site.Blocked == nil || site.Blocked.Advice == "" {
			t.Errorf("%s has neither a proof nor advice", site.Name)
		}
	}
	if reached != 201 || s.TrippedRuns < s.Runs/10 {
		t.Errorf("%d sites are reached, and %d of %d runs trip", reached, s.TrippedRuns, s.Runs)
	}
}

// The script uses the table as a reader would, and writes what it then shows into the page's title.
const tableScript = `<script>
const shown = () => [...document.querySelectorAll("#targets > tbody > tr")].filter(row => !row.hidden), seen = [shown().length];
const set = (id, value, event) => Object.assign(document.getElementById(id), {value}).dispatchEvent(new Event(event));
const click = name => [...document.querySelectorAll("#targets th button")].find(button => button.textContent === name).click();
set("filter", "F97 strcpy", "input"); seen.push(shown().length); set("filter", "", "input");
click("In"); seen.push(shown()[10].cells[2].textContent); click("In"); seen.push(shown()[0].cells[2].textContent);
set("state", "missed", "change"); seen.push(shown().length, document.getElementById("count").textContent);
shown()[0].querySelector("details").open = true; seen.push(/has run[^]*compares[^]*has not run[^]*call/.test(shown()[0].innerText));
document.title = seen.join("|");
</script>`

func TestTheReportOfAThousandTargetsSortsAndFilters(t *testing.T) {
	t.Parallel()
	need(t, "chromium")
	b := manySites(t, 100)
	s := b.fuzz(20_000, "-t", "calls:strcpy", "-i", "seeds", "program.sieve", "@@")
	missed := len(slices.DeleteFunc(slices.Clone(s.Targets), func(t fuzzer.TargetStatus) bool { return t.Reached }))
	b.expect(b.must(sieverw, "report", "out"), "^wrote")
	b.write("used.html", b.read("out/report.html")+tableScript)
	page := b.must("chromium", "--headless", "--no-sandbox", "--disable-gpu", "--user-data-dir="+b.path("profile"), "--dump-dom", b.path("used.html"))
	b.expect(page[:2000], fmt.Sprintf(`<title>1001\|10\|f1\|main\|%[1]d\|%[1]d of 1001\|true</title>`, missed))
}

const lockedSource = `#include "case.h"
int main(int argc, char **argv) {
  unsigned long hash = 0;
  load(argv[1]);
  for (int i = 0; i < 12; i++) hash = (hash ^ hash >> 29 ^ in[i]) * 0x9e3779b97f4a7c15;
  if (hash == 0x8c425485009f3150) puts("the target");
}`

func TestSeedsAndTokensAreTakenInWhileACampaignRuns(t *testing.T) {
	t.Parallel()
	for file, content := range map[string]string{"seeds/inner/key": "open sesame!", "words": `"open sesame!"`} {
		b := newBench(t)
		b.write("locked.c", lockedSource)
		b.sh(`gcc -O2 -w -I $DATA/cases locked.c -o program; sieverw rewrite program; mkdir seeds; echo A > seeds/a; echo '"b"' > words`)
		campaign := b.command(sieverw, "fuzz", "-t", "string:the target", "-i", "seeds", "-x", "words", "-o", "out", "--stop-on", "reach", "program.sieve", "@@")
		b.check(campaign.Start())
		for status := (fuzzer.Status{}); status.Runs == 0; time.Sleep(20 * time.Millisecond) {
			_ = record.Read(b.path("out"), record.StatusFile, &status) // it is not there at first
		}
		b.write(file, content)
		b.check(campaign.Wait())
		b.expect(b.read(b.inputs(corpus.Reached)[0]), "^open sesame!")
	}
}

func TestTheFolderAloneResumes(t *testing.T) {
	t.Parallel()
	b := audited(t, "")
	b.write("words", `"word"`)
	b.fuzz(500, "-t", "source", "-i", "seeds", "-x", "words", "--tripwires", "off", "--max-len", "99", "--env", "A=b", "program.sieve", "@@")
	b.check(os.Remove(b.path("words")))
	b.expect(b.sh("mkdir elsewhere; cd elsewhere; sieverw fuzz -o ../out --runs 100 --stop-on reach 2>&1"), `(?s)without .*words, which is gone.*reached source`)
	var kept record.Campaign
	b.check(record.Read(b.path("out"), record.CampaignFile, &kept))
	if s := kept.Settings; s.Tripwires != "off" || s.MaxLen != 99 || s.Seeds != b.path("seeds") || !slices.Equal(kept.Invocation.Env, []string{"A=b"}) {
		t.Errorf("%+v, with %v", s, kept.Invocation.Env)
	}
	for args, want := range map[string]string{"-o none": "name the rewritten program", "-o out --socket tcp:1": "says itself how"} {
		if o := b.run(append([]string{sieverw, "fuzz"}, strings.Fields(args)...)...); o.code != 2 || !strings.Contains(o.stderr, want) {
			t.Errorf("%s: exit %d, and %s", args, o.code, o.stderr)
		}
	}

	// The proof of the earlier target is none of this one.
	earlier := b.inputs(corpus.Reached)[0]
	if s := b.fuzz(100, "-t", "optional"); len(s.Targets) != 1 || s.Reached {
		t.Errorf("%+v", s.Targets)
	}
	b.must(sieverw, "report", "out")
	if strings.Contains(b.read("out/report.html"), earlier[strings.LastIndex(earlier, "/")+1:]) {
		t.Error("the report offers " + earlier)
	}
}

func TestACrashThatIsThereMeetsTheGoalAgain(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.sh(`gcc -O2 -g -w $DATA/programs/ranked.c -o whole; strip whole -o program; sieverw rewrite program; mkdir seeds; printf 'null_read\n' > seeds/a`)
	b.fuzz(10, "-t", "null_read", "--debug-file", "whole", "--stop-on", "crash", "-i", "seeds", "program.sieve", "@@")
	b.sh("rm seeds/a")
	if !b.fuzz(10, "--stop-on", "crash").GoalMet {
		t.Error("the goal is not met")
	}
	b.expect(b.must(sieverw, "triage", "out"), `1\. SIGSEGV at program\+0x\w+ null_read\n`)
	if o := b.run(sieverw, "fuzz", "-o", "out", "--runs", "10", "--seed", "1", "--stop-on", "crash", "-t", "peek"); o.code != 3 {
		t.Errorf("a crash that passes another target gives exit %d", o.code)
	}
}

func TestAConstructorIsNamedByItsSignature(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.write("box.h", `struct Box { int n; __attribute__((noipa)) Box() : n(1) {} __attribute__((noipa)) Box(int n) : n(n) {} }; int boxed(int);`)
	b.write("lib.cc", "#include \"box.h\"\nint boxed(int n) { return Box(n).n + Box().n; }")
	b.write("main.cc", "#include \"box.h\"\nint main(int n, char **) { return Box(n).n + Box().n + boxed(n); }")
	b.sh(`g++ -O2 -shared -fPIC lib.cc -o libbox.so; g++ -O2 main.cc -L. -lbox -Wl,-rpath,$PWD -o program; sieverw rewrite program --lib libbox`)
	for _, name := range []string{"Box::Box()", "Box::Box(int)", "main()"} {
		b.must(sieverw, "inspect", "program.sieve", "-t", name)
	}
	b.expect(b.run(sieverw, "inspect", "program.sieve", "-t", "Box::Box").stderr, "is ambiguous")
}

func TestMinimizeShortensWhatALengthCounts(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.sh("gcc -O2 -s $ROOT/examples/demo/records.c -o program; sieverw rewrite program")
	b.write("large", "RECSS\x02\xff\x01N\x63"+strings.Repeat("n", 0x63)+"X\x55\x1e\x71\xed\x5e\x00"+strings.Repeat("x", 0x50+2000))
	b.must(sieverw, "minimize", "large", "-o", "small", "--", "program.sieve", "@@")
	if got := b.read("small"); got != "RECSS\x02\xff0X\x05\x1e\x71\xed\x5e\x00" {
		t.Errorf("got %q", got)
	}
}
