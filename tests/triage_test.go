package tests

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/internal/run/sandbox"
	"github.com/sieverw/sieverw/internal/tool/replay"
)

func (b *bench) triage() *replay.Triage {
	b.Helper()
	triage := &replay.Triage{}
	b.decode(b.must(sieverw, "triage", "out", "--json"), triage)
	return triage
}

// crashOnB builds a program that runs a statement, and then aborts if its input starts with a B.
func crashOnB(t *testing.T, statement string) *bench {
	b := newBench(t)
	b.write("program.c", "#include <stdio.h>\n#include <stdlib.h>\n#include <string.h>\nint main(int argc, char **argv) {\n"+
		"int first = fgetc(fopen(argv[1], \"r\"));\n"+statement+"\nif (first == 'B') abort();\n}\n")
	b.write("seeds/a", "A")
	b.write("seeds/b", "B")
	b.sh("gcc -w program.c -o program; sieverw rewrite program")
	return b
}

func TestCommandRepeatsTheFinding(t *testing.T) {
	const odd = "a 'b' \"$c\" \\ \xe9\n\n"
	for name, way := range map[string]struct{ flags, args []string }{
		"standard input": {},
		"inside a word":  {args: []string{"--in=@@"}},
		"subfolder":      {flags: []string{"-f", "my conf/job.cfg", "--env", "INPUT=my conf/job.cfg"}},
		"working folder": {flags: []string{"-f", "job.cfg", "--cwd", "seeds", "--env", "INPUT=job.cfg"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBench(t)
			b.sh("gcc -w $DATA/programs/particular.c -o program; sieverw rewrite program; mkdir seeds; printf B > seeds/b")
			common := []string{"-i", "seeds", "--env", "MODE=" + odd, "--", "program.sieve", odd, ""}
			b.fuzz(20, slices.Concat(way.flags, common, way.args)...)
			b.stdin = []byte("what the user types")
			for _, change := range []string{"true", "rm program program.sieve"} {
				b.sh("%s", change)
				groups := b.triage().Groups
				if len(groups) != 1 {
					t.Fatalf("after %q there are %d groups", change, len(groups))
				}
				for _, shell := range []string{"sh", "bash"} {
					b.expect(b.must("env", "TMPDIR="+t.TempDir(), shell, "-c", groups[0].Command+"; echo $?"), "^134\n$")
				}
			}
		})
	}
}

func TestEnvironmentOfACampaign(t *testing.T) {
	b := crashOnB(t, `if (!getenv("MODE") || !getenv("SHIM") || !getenv("COLOUR")) return 0; if (first == 'E') return 42;`)
	b.write("seeds/e", "E")
	b.sh(`echo '__attribute__((constructor)) void f(void) { setenv("SHIM", "1", 1); }' | gcc -w -shared -fPIC -xc - -o shim.so
		export XDG_STATE_HOME=$PWD/state COLOUR=a-secret-shade
		LD_PRELOAD=./shim.so sieverw fuzz -i seeds -o out --runs 20 --env MODE=1 --crash-exit-code 42 -- ./program.sieve @@
		sieverw fuzz -o out --runs 20 -- ./program.sieve @@
		if grep -r $COLOUR out; then false; fi`)
	triage := "cd seeds; XDG_STATE_HOME=" + b.path("state") + " %s sieverw triage ../out"
	if said := b.sh(triage, "COLOUR=a-secret-shade"); !strings.HasPrefix(said, "2 causes") || strings.Contains(said, "changed") {
		t.Errorf("in the same environment:\n%s", said)
	}
	b.expect(b.sh(triage, "COLOUR=red"), "(?s)exit-42.*has changed since the campaign: COLOUR\n")
	b.expect(b.sh(triage, ""), "(?s)^0 causes.*did not crash.*has changed since the campaign: COLOUR\n")
	b.expect(b.sh("sieverw replay seeds/b -c out --env COLOUR=red; sieverw replay seeds/e --crash-exit-code 42 "+
		"--env MODE= --env COLOUR= --env LD_PRELOAD=./shim.so -- ./program.sieve @@"), "(?s)crash: SIGABRT.*crash: exit-42")
	for _, flag := range []string{"--env=MODE", "--env==1", "--crash-exit-code=0", "--crash-exit-code=256"} {
		if o := b.run(sieverw, "fuzz", "-o", "other", flag, "--", "./program.sieve"); o.code != 2 {
			t.Errorf("%s: %+v", flag, o)
		}
	}
}

func TestTriageTriesWhatTheCampaignCouldNot(t *testing.T) {
	b := crashOnB(t, `if (argc > 2 && first == 'Q') *(volatile int *)0 = 1;`)
	b.fuzz(1, "--", "program.sieve", "@@", "more")
	b.write("out/default/unconfirmed/id:000000,kind:crash,why:untried", "B")
	b.write("out/default/unconfirmed/id:000001,kind:hang,why:untried", "A")
	b.write("out/default/queue/id:000007,orig:late", "Q")
	for status, groups := range map[string]int{`"first_unjudged": 7`: 2, `"first_unjudged": 8`: 1, `"queue": 8`: 2} {
		b.write("out/status.json", `{"version": 1, "unconfirmed": 5, `+status+`}`)
		triage := b.triage()
		if u := triage.Unconfirmed; len(triage.Groups) != groups || triage.NotSaved != 3 || len(u) != 2 ||
			u[0].Outcome != "crash" || u[1].Outcome != "exit" || u[1].Kind != "hang" || u[1].Why != "untried" {
			t.Errorf("with %s: %+v", status, triage)
		}
	}
	b.expect(b.must(sieverw, "triage", "out"), `(?s)5 unconfirmed\n  crash \(untried\).*now: crash: SIGABRT.*3 of them`)
	b.sh("rm -r out/default/crashes; touch out/default/crashes")
	if o := b.run(sieverw, "triage", "out"); o.code != 1 || !strings.Contains(o.stderr, "out/default/crashes") {
		t.Errorf("with crashes that cannot be read: %+v", o)
	}
}

func TestTriageOutlastsTheRewrittenFile(t *testing.T) {
	b := crashOnB(t, `volatile char *block = malloc(4); if (first == 'H') block[4] = 1;`)
	b.write("seeds/h", "H")
	b.sh("sieverw rewrite program --heap-checks")
	b.fuzz(3, "-i", "seeds", "--", "program.sieve", "@@")
	for _, change := range []string{
		"rm -r program.sieve.libs", "sieverw rewrite program", "rm program; cp /bin/true program.sieve",
	} {
		b.sh("%s", change)
		if triage := b.triage(); len(triage.Groups) != 2 || len(triage.NotRepeated) > 0 {
			t.Errorf("after %q: %+v", change, triage)
		}
	}
}

func TestNoOutputReplacesAUsersFile(t *testing.T) {
	b := crashOnB(t, "")
	b.write("mine", "precious")
	b.check(os.Symlink("mine", b.path("link")))
	b.run(sieverw, "fuzz", "-o", "other", "--runs", "10", "-f", b.path("mine"), "--", "program.sieve", "@@")
	b.fuzz(10, "-i", "seeds", "--", "program.sieve", "@@")
	crash := b.inputs(corpus.Crashes)[0]
	for _, command := range []string{"report out -o", "report out --drcov", "minimize " + crash + " -o"} {
		for _, name := range []string{"mine", "link", "program", "program.sieve", "out/status.json", crash} {
			before := b.read(name)
			o := b.run(slices.Concat([]string{sieverw}, strings.Fields(command), []string{name})...)
			if o.code != 1 || !strings.Contains(o.stderr, name) || b.read(name) != before {
				t.Errorf("%s %s: %+v", command, name, o)
			}
		}
	}
	b.expect(b.read("mine"), "^precious$")
	b.sh("sieverw report out --drcov blocks; sieverw report out --drcov blocks")
}

func TestEndlessInputIsRefused(t *testing.T) {
	b := crashOnB(t, "")
	for _, command := range []string{"replay", "minimize"} {
		b.expect(b.sh("ulimit -v 2500000; sieverw %s /dev/zero -- ./program.sieve @@ 2>&1 || echo exit $?", command),
			"(?s)/dev/zero is larger than the limit.*exit 1")
	}
}

// Each run wants /tmp empty, and leaves a file there and a child that tries to get away.
func TestRunsLeaveNothingBehind(t *testing.T) {
	if missing := sandbox.Missing(); len(missing) > 0 {
		t.Skip(missing)
	}
	for _, executor := range []string{"auto", "fork"} {
		b := crashOnB(t, `if (!tmpfile() || !fopen("/tmp/left-by-a-run", "wx")) return 0;
			if (!fork()) setsid(), setpgid(0, 0), sleep(60), _exit(0);
			if (first == 'B') access("/", 0), first = 0;`)
		s := b.fuzz(10, "--executor", executor, "-t", "import:access", "--tripwires=off", "-i", "seeds", "--", "program.sieve", "@@")
		if _, err := os.Stat("/tmp/left-by-a-run"); err == nil || !s.Reached {
			t.Errorf("%s: reached %v; in the real /tmp: %v", executor, s.Reached, err)
		}
		b.sh(`sieverw fuzz -o out --executor %s -- ./program.sieve @@ 2>/dev/null & sleep 0.5; kill -9 $!
			for _ in $(seq 300); do ls -l /proc/[0-9]*/exe 2>/dev/null | grep -qF "$PWD/" || exit 0; sleep 0.1; done; false`, executor)
	}
}

func TestSanitizerBuildsAreFuzzedOrExplained(t *testing.T) {
	b := crashOnB(t, `if (first == 'B') return ((volatile char *)malloc(4))[4];`)
	b.sh("gcc -w -s -fsanitize=address program.c -o program; sieverw rewrite program")
	b.fuzz(20, "-i", "seeds", "--stop-on", "crash", "--", "program.sieve", "@@")
	b.expect(b.must(sieverw, "triage", "out"), "(?s)heap-buffer-overflow at program.*read of size 1.*allocated at")
	b.sh("gcc -w -s -fsanitize=thread program.c -o threads; sieverw rewrite threads")
	b.expect(b.run(sieverw, "fuzz", "-o", "other", "--runs", "1", "--", "threads.sieve", "@@").stderr, "ThreadSanitizer claim")
}

func TestCrashesWithNoStackAreToldApart(t *testing.T) {
	// It reads its status a byte at a time, which the tracer cannot hide from.
	b := crashOnB(t, `char status[8192] = "";
		int fd = open("/proc/self/status", 0);
		for (int size = 0; read(fd, status + size, 1) > 0;) size++;
		if (!strstr(status, "TracerPid:\t0\n")) return 0;
		if (first == 'B') *(volatile int *)0 = 1;
		if (first == 'C') *(volatile int *)8 = 1;`)
	b.write("seeds/c", "C")
	s := b.fuzz(20, "-i", "seeds", "--", "program.sieve", "@@")
	if groups := b.triage().Groups; s.Crashes != 2 || len(groups) != 2 || len(groups[0].Stack) > 0 {
		t.Errorf("%d crashes, in the groups %+v", s.Crashes, groups)
	}
}

func TestASignalThatIsNoCrashIsNamed(t *testing.T) {
	b := crashOnB(t, "if (first == 'A') raise(25);") // SIGXFSZ
	b.expect(b.run(sieverw, "replay", "seeds/a", "--", "./program.sieve", "@@").stdout, "killed by SIGXFSZ")
}
