package tests

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/internal/run/sandbox"
	"github.com/sieverw/sieverw/internal/tool/replay"
)

func eachExecutor(t *testing.T, test func(b *bench, flag string)) {
	for _, executor := range []string{"auto", "fork"} {
		t.Run(executor, func(t *testing.T) {
			t.Parallel()
			test(misbehaving(t), "--executor="+executor)
		})
	}
}

func TestEachCrashIsKeptOnce(t *testing.T) {
	eachExecutor(t, func(b *bench, executor string) {
		if s := b.fuzz(3000, executor, "-i", "seeds", "program.sieve", "crashes", "@@"); s.Crashes != 2 || s.Runs != 3000 {
			b.Errorf("%d crashes in %d runs, want 2 in 3000", s.Crashes, s.Runs)
		}
		var triage replay.Triage
		b.decode(b.must(sieverw, "triage", "out", "--json"), &triage)
		for _, g := range triage.Groups {
			want := map[string]string{"SIGSEGV": "first_bug", "SIGABRT": "second_bug"}[g.Kind]
			frames := g.Culprits()
			if frames[0].Function != want || !strings.HasPrefix(frames[1].Function, "main") ||
				b.run("bash", "-c", g.Command).code != -1 {
				b.Errorf("%s: stack %v, command %s", g.Kind, g.Stack, g.Command)
			}
		}
	})
}

func TestCrashThatAHandlerHides(t *testing.T) {
	eachExecutor(t, func(b *bench, executor string) {
		b.fuzz(3000, executor, "-i", "seeds", "--stop-on", "crash", "program.sieve", "hides", "@@")
		b.expect(b.must(sieverw, "triage", "out"), `SIGSEGV at .* first_bug \(the program's own handler`)
	})
}

func TestHangsAndEndlessAllocation(t *testing.T) {
	for mode, seed := range map[string]string{"hangs": "H", "allocates": "M"} {
		b := misbehaving(t)
		b.write("seeds/bad", seed)
		s := b.fuzz(2000, "-i", "seeds", "-t", "goal", "--tripwires=off", "--timeout=300ms", "--memory=64",
			"--stop-on=reach", "program.sieve", mode, "@@")
		if s.Hangs != 1 || s.Crashes != 0 || b.read(b.inputs(corpus.Hangs)[0]) != seed {
			t.Errorf("%s: %d hangs and %d crashes", mode, s.Hangs, s.Crashes)
		}
	}
}

// A write over the runtime kills the snapshot process, so fork runs and new snapshots follow each other closely.
// Each command must be obeyed once.
func TestSnapshotThatKeepsDying(t *testing.T) {
	b := misbehaving(t)
	b.write("seeds/bad", "M")
	for range 10 {
		b.check(os.RemoveAll(b.path("out")))
		s := b.fuzz(300, "-i", "seeds", "--timeout=2s", "program.sieve", "wrecks", "@@")
		if s.Runs != 300 || s.ForkRuns == 0 || !strings.Contains(s.ExecutorReason, "the snapshot process") {
			t.Fatalf("%d runs, %d of them by fork: %s", s.Runs, s.ForkRuns, s.ExecutorReason)
		}
	}
}

func TestInputUnderAFixedName(t *testing.T) {
	eachExecutor(t, func(b *bench, executor string) {
		s := b.fuzz(5000, executor, "-t", "goal", "-f", "data.cfg", "--stop-on", "reach", "program.sieve", "fixed")
		b.expect(executor+s.Executor, "autosnapshot|forkfork")
	})
}

func TestInputThatIsDeleted(t *testing.T) {
	b := misbehaving(t)
	s := b.fuzz(5000, "-t", "goal", "-i", "seeds", "--stop-on", "reach", "program.sieve", "deletes", "@@")
	if s.Executor != "snapshot" || s.ForkRuns != 0 {
		t.Errorf("the executor is %s, with %d runs forked: %s", s.Executor, s.ForkRuns, s.ExecutorReason)
	}
}

func TestContainment(t *testing.T) {
	if missing := sandbox.Missing(); len(missing) > 0 {
		t.Skip(missing)
	}
	eachExecutor(t, func(b *bench, executor string) {
		b.write("mine/precious", "precious")
		b.fuzz(50, executor, "program.sieve", "writes", "@@", "mine/precious")
		info, err := os.Stat(b.path("mine/precious"))
		if err != nil || info.Mode().Perm() != 0o644 || b.read("mine/precious") != "precious" {
			b.Errorf("the file was changed: %v %v", info, err)
		}
		b.fuzz(50, executor, "--allow-write", "mine", "program.sieve", "writes", "@@", "mine/precious")
		if b.read("mine/precious") != "c" {
			b.Error("--allow-write did not allow it")
		}
		server, err := net.Listen("tcp", "127.0.0.1:0")
		b.check(err)
		defer server.Close()
		_, port, _ := net.SplitHostPort(server.Addr().String())
		for _, allowed := range []bool{false, true} {
			s := b.fuzz(10, executor, "-t", "goal", fmt.Sprint("--allow-network=", allowed), "program.sieve", "connects",
				"@@", port)
			if s.Reached != allowed {
				b.Errorf("connected: %v, allowed: %v", s.Reached, allowed)
			}
		}
	})
}

func TestHeapErrors(t *testing.T) {
	b := newBench(t)
	b.sh("g++ -O2 -w $DATA/programs/heap.cc -o program; sieverw rewrite program --heap-checks")
	for input, want := range map[string]string{
		"a": "overflow.*read of 1 byte, 0 bytes after a block of 13 bytes", "b": "underflow.*write of 1 byte, 1 byte before",
		"c": "overflow.*read of 4 bytes", "d": "overflow.*read of 14 bytes", "e": "overflow.*read of 1[4-9]",
		"f": "overflow.*write.*block of 256",
		"g": "use-after-free.*read.*3 bytes into.*freed at", "h": "use-after-free.*write.*freed at",
		"i": "double-free.*freed at",
		"j": "invalid-free.*1 byte into", "k": "invalid-free.*not in a heap block", "l": "use-after-free",
		"m": "overflow.*0 bytes after a block of 1048581", "z": "^exit status 0",
	} {
		b.write("seeds/"+input, input)
		said := b.must(sieverw, "replay", "seeds/"+input, "--", "program.sieve", "@@")
		b.expect(said, "(?s)"+want)
		if input < "k" {
			b.expect(said, `(?s)program\+0x\w+ main.*allocated at\s+#0  program\+0x\w+ main`)
		}
	}
	s := b.fuzz(20000, "-i", "seeds", "program.sieve", "@@")
	if s.Crashes < 12 || s.Crashes > 13 || s.Executor != "snapshot" || s.ForkRuns > 0 {
		t.Errorf("%d crashes under %s, with %d runs by fork", s.Crashes, s.Executor, s.ForkRuns)
	}
}

func TestPlugin(t *testing.T) {
	for _, when := range [][]string{{}, {"early"}} {
		b := newBench(t)
		b.sh(`gcc -O2 -w -shared -fPIC -DLIBRARY $DATA/programs/plugin.c -o plugin.so
			gcc -O2 -w $DATA/programs/plugin.c -o program; sieverw rewrite program --lib ./plugin.so`)
		b.fuzz(20000, append([]string{"-t", "plugin.so:goal", "--stop-on", "reach", "program.sieve", b.path("plugin.so"),
			"@@"}, when...)...)
		b.expect(b.must("./program", b.path("plugin.so"), b.inputs(corpus.Reached)[0]), "GOAL")
	}
}

func TestRust(t *testing.T) {
	need(t, "rustc")
	t.Setenv("RUST_BACKTRACE", "0")
	b := newBench(t)
	b.sh(`rustc -O $DATA/programs/panics.rs -o symbols; strip symbols -o program; sieverw rewrite program
		printf rs > solution; mkdir seeds; printf AAAA > seeds/a`)
	b.expect(b.must("./program.sieve", "solution"), "^unwound\nGOAL")
	frames := "RUST_BACKTRACE=full ./%s solution 2>&1 | grep -c ': *0x'"
	if before, after := b.sh(frames, "program"), b.sh(frames, "program.sieve"); before != after {
		t.Errorf("a backtrace of %s frames became one of %s", before, after)
	}
	b.fuzz(200000, "--debug-file", "symbols", "-t", "panics::goal", "-i", "seeds", "--stop-on", "reach", "program.sieve",
		"@@")
	b.expect(b.must("./program", b.inputs(corpus.Reached)[0]), "GOAL")
}

func TestSysroot(t *testing.T) {
	b := newBench(t)
	b.sh(`mkdir -p root/vendor root/usr/lib root/opt
		cp -L /lib64/ld-linux-x86-64.so.2 root/opt/loader; ln -s /opt/loader root/vendor/ld.so
		cp -L "$(gcc -print-file-name=libc.so.6)" root/usr/lib
		gcc -O2 -w -shared -fPIC -DLIBRARY -I$DATA/cases $DATA/cases/core/library_target.c -o root/usr/lib/libcase.so
		gcc -O2 -w -I$DATA/cases $DATA/cases/core/library_target.c -Lroot/usr/lib -lcase \
			-Wl,--dynamic-linker=/vendor/ld.so -o program
		sieverw rewrite program --sysroot root --lib libcase`)
	b.fuzz(20000, "-t", "libcase.so:goal", "--stop-on", "reach", "program.sieve", "@@")
	b.expect(b.must("./program.sieve", b.inputs(corpus.Reached)[0]), "GOAL\nencoded")
}

func TestTightSurroundings(t *testing.T) {
	b := misbehaving(t)
	b.sh(`printf go > go; (ulimit -v 100000; ./program.sieve plain go | grep GOAL); ulimit -v 3000000
		sieverw fuzz -t goal -o limited --runs 5000 --stop-on reach program.sieve plain @@`)
	if b.run("unshare", "-m", "true").code != 0 {
		t.Skip("the rest needs root")
	}
	const campaign = "fuzz -t goal --runs 5000 --stop-on reach program.sieve plain @@"
	b.expect(b.sh("unshare -m sh -c 'mount -t tmpfs none /proc; sieverw %s -o blind 2>&1'", campaign), "/proc is not mounted")
	b.sh(`chmod 755 ..; chmod 777 .; cp $ROOT/bin/sieverw .
		setpriv --reuid=65534 --regid=65534 --clear-groups ./sieverw %s -o user`, campaign)
}

func TestOddFiles(t *testing.T) {
	b := newBench(t)
	b.sh(`mkdir app; gcc -O2 -w -shared -fPIC -nostartfiles -DLIBRARY $DATA/programs/oddities.c -o app/libodd.so
		gcc -O2 -w -fno-pie -no-pie -s $DATA/programs/oddities.c -Lapp -lodd '-Wl,-rpath,$ORIGIN' -o app/program
		printf k > solution`)
	// The stack's program header becomes a segment of length zero.
	file := []byte(b.read("app/program"))
	header := file[bytes.Index(file, []byte("\x51\xe5\x74\x64")):]
	copy(header, "\x01\x00\x00\x00\x04")
	copy(header[16:], "\x00\x00\x41") // its address
	b.check(os.WriteFile(b.path("app/program"), file, 0o755))
	want := b.must("app/program", "solution")
	for _, flags := range []string{"", "--lib libodd", "--lib libodd --lib libc", "--lib libodd --heap-checks"} {
		if got := b.sh("rm -rf out; sieverw rewrite app/program %s > /dev/null; ./program.sieve solution", flags); got != want {
			t.Errorf("with %q, %q became %q", flags, want, got)
		}
		b.fuzz(5000, "-t", "import:write", "--stop-on", "reach", "program.sieve", "@@")
	}
}
