package tests

import (
	"bytes"
	"debug/elf"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/internal/binary/stored"
	"github.com/sieverw/sieverw/rewriter"
)

// rewrite returns the report on a rewrite, whose arguments are a line of shell.
func (b *bench) rewrite(arguments string) *rewriter.Report {
	b.Helper()
	report := &rewriter.Report{}
	b.decode(b.sh("sieverw rewrite --json %s", arguments), report)
	return report
}

// withoutSections cuts a file down to its segments, as sstrip does.
func withoutSections(b *bench, file []byte) []byte {
	parsed, err := elf.NewFile(bytes.NewReader(file))
	b.check(err)
	end := uint64(0)
	for _, p := range parsed.Progs {
		end = max(end, p.Off+p.Filesz)
	}
	const shoff, shnum = 40, 60
	clear(file[shoff : shoff+8])
	clear(file[shnum : shnum+4])
	return file[:end]
}

func TestAppendedData(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.sh("gcc -O2 $DATA/programs/bundle.c -o whole")
	for _, file := range [][]byte{[]byte(b.read("whole")), withoutSections(b, []byte(b.read("whole")))} {
		for _, payload := range []string{"", "the PAYLOAD"} {
			original := append(slices.Clip(file), payload...)
			b.check(os.WriteFile(b.path("program"), original, 0o755))
			b.rewrite("program")
			for _, way := range []string{"image", "end"}[:min(1+len(payload), 2)] {
				want := b.must("./program", way)
				if got := b.must("./program.sieve", way); got != want || strings.Contains(got, "PAYLOAD") != (payload != "") {
					t.Errorf("from the %s, %q became %q", way, want, got)
				}
			}
			copied := []byte(b.read("program.sieve"))
			if m, err := stored.Decode(copied); err != nil || !bytes.Equal(m.Original(copied), original) {
				t.Errorf("the original cannot be recovered: %v", err)
			}
		}
	}
	b.expect(b.run(sieverw, "rewrite", "program.sieve").stderr, "already rewritten")
	b.fuzz(10, "-t", "import:printf", "--stop-on", "reach", "program.sieve", "end")
}

// linking is for scripts that lay out libraries. "lib PATH NAME FLAGS..." makes one that prints its path, as it
// starts and when NAME is called. Its symbol has a version. "program FLAGS..." makes a program that calls v.
const linking = `
	echo 'V1 { global: *; };' > versions
	lib() {
		mkdir -p "$(dirname "$1")"
		echo "void $2(void) { puts(\"$1\"); } __attribute__((constructor)) static void start(void) { $2(); }" |
			${CC:-gcc} -w -fPIC -shared -xc - -xnone -Wl,--no-as-needed,--version-script=versions -o "$1" "${@:3}"
	}
	program() { echo 'int main(void) { v(); }' | ${CC:-gcc} -w -xc - -xnone -Wl,--no-as-needed -o program "$@"; }
	RPATH=-Wl,--disable-new-dtags,-rpath; RUNPATH=-Wl,--enable-new-dtags,-rpath
	for from in one two; do lib $from/libv.so v; lib $from/libw.so w; done
`

// The copy must load the copy of the libv that the original loads, and every other library as the original does.
func TestCopyLoadsWhatTheOriginalDoes(t *testing.T) {
	for name, c := range map[string]struct{ script, libraryPath, flags string }{
		"RUNPATH":        {"program -Lone -lv -lw $RUNPATH,$PWD/one", "two", "--lib libv"},
		"RPATH":          {"program -Lone -lv -lw $RPATH,$PWD/one", "two", "--lib libv"},
		"ORIGIN alone":   {`program -Lone -lv $RUNPATH,'$ORIGIN/one'`, "two", ""},
		"heap checks":    {"program -Lone -lv -lw $RUNPATH,$PWD/one", "two", "--lib libv --heap-checks"},
		"needed by path": {"program one/libv.so", "two", "--lib libv"},
		"glibc-hwcaps":   {"lib one/glibc-hwcaps/x86-64-v2/libv.so v; program -Lone -lv", "one", "--lib libv"},
		"two names": {
			"program -Lone -lv -lw; ln -sf libv.so one/libw.so", "one", "--lib libv",
		},
		"behind a library's RUNPATH": {
			`lib top/libtop.so v -Lone -lw -lv $RUNPATH,'$ORIGIN/../one'; program -Ltop -ltop $RUNPATH,$PWD/top`,
			"", "--lib libv",
		},
		"behind a library's RPATH": {
			`lib one/libw.so w -Lone -lv; lib top/libtop.so v -Lone -lw $RPATH,$PWD/one; program -Ltop -ltop`,
			"top:two", "--lib libv",
		},
		"behind a rewritten library": {
			`lib top/libtop.so v -Lone -lw -lv $RUNPATH,$PWD/one; program -Ltop -ltop`, "top:two", "--lib libv --lib libtop",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBench(t)
			b.sh("%s%s; mkdir elsewhere", linking, c.script)
			with := func(line string) string { return b.sh("export LD_LIBRARY_PATH=%s; %s", c.libraryPath, line) }
			if said := with("sieverw rewrite program -o elsewhere/copy 2>&1 " + c.flags); strings.Contains(said, "would") {
				t.Error(said)
			}
			if want, got := with("./program"), with("elsewhere/copy"); got != want {
				t.Errorf("the original loads\n%sand the copy\n%s", want, got)
			}
			loaded := with("LD_TRACE_LOADED_OBJECTS=1 elsewhere/copy | grep libv")
			if c.flags != "" && (!strings.Contains(loaded, "copy.libs/libv.so") || strings.Count(loaded, "\n") != 1) {
				t.Errorf("the copy loads %s", loaded)
			}
		})
	}
}

func TestPluginIsTheCopyWhateverThePathSays(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.sh(`%s lib one/plugin.so p -Lone -lv $RUNPATH,$PWD/one; lib two/plugin.so p
		echo 'int main(void) { dlopen("plugin.so", 2); }' | gcc -w -xc - -o program $RUNPATH,$PWD/one`, linking)
	b.rewrite("program --lib libv --lib one/plugin.so")
	b.expect(b.sh("LD_LIBRARY_PATH=two ./program.sieve"), "^one/libv.so\none/plugin.so\n$")
}

func TestCopyThatWouldNotBeLoadedIsReported(t *testing.T) {
	t.Parallel()
	need(t, "musl-gcc")
	b := newBench(t)
	b.sh("CC=musl-gcc; %s program -Lone -lv", linking)
	b.expect(b.run(sieverw, "rewrite", "program", "--lib", "libv").stderr, "needs libv.so, but the loader would not find it")
	said := b.sh("export LD_LIBRARY_PATH=$PWD/one; sieverw rewrite program --lib libv 2>&1")
	b.expect(said, "warning: program.sieve would load .*/one/libv.so in place of program.sieve.libs/libv.so")
	said = b.sh("! LD_LIBRARY_PATH=$PWD/one sieverw fuzz -o out --runs 10 program.sieve 2>&1")
	b.expect(said, "did not load its rewritten library")
}

func TestRewriteKeepsFilesThatAreNotItsOwn(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.sh(`%s program -Lone -lv $RUNPATH,$PWD/one; cp -r one saved; mkfifo pipe; ln program same; ln -s one taken.libs
		mkdir mine.libs out.libs; for file in notes mine.libs/libv.so file.libs out.libs/notes; do echo mine > $file; done
		ln -s notes link; ln -s ../notes out.libs/link; mkfifo out.libs/pipe`, linking)
	for output, want := range map[string]string{
		"notes": "would replace notes, which no rewrite made", "link": "no rewrite made", "pipe": "not a regular file",
		"same": "would replace the original", "one/libv.so": "would replace the original",
		"taken": "would replace the original", "mine": "mine.libs/libv.so, which no rewrite made",
		"file": "libraries cannot go in file.libs", "one": "not a regular file", "new/": "not a regular file",
	} {
		b.expect(b.run(sieverw, "rewrite", "program", "--lib", "libv", "-o", output).stderr, want)
	}
	b.rewrite("program --lib libv --heap-checks -o out")
	b.rewrite("program -o out")
	b.expect(b.sh("ls out.libs; diff -r one saved; cat link mine.libs/libv.so file.libs; ls -A | grep -c '^[.]' || true"),
		"^link\nnotes\npipe\nmine\nmine\nmine\n0\n$")
}

func TestRewriteRefusesEndlessFiles(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.sh("mkfifo pipe; truncate -s 100G huge; cp $ROOT/examples/demo/records .; sieverw rewrite records")
	for file, want := range map[string]string{
		"/dev/zero": "is not a regular file", "./pipe": "is not a regular file",
		"./huge": "has 102400 MiB, above the limit", "/proc/self/pagemap": "is empty",
	} {
		for _, args := range [][]string{
			{"rewrite", file}, {"rewrite", "records", "--lib", file}, {"diff", file, "records"},
			{"inspect", file}, {"inspect", "records.sieve", "-t", "diff:" + file},
		} {
			b.expect(b.run(append([]string{sieverw}, args...)...).stderr, file+" "+want)
		}
	}
}

// tripwired returns the addresses of the functions that a target tripwires, and whether it is known to be reachable.
func (b *bench) tripwired(target string) (map[string]bool, bool) {
	b.Helper()
	var result struct {
		Reachable bool
		Functions []struct {
			Addr      string
			Tripwired bool
		}
	}
	b.decode(b.must(sieverw, "inspect", "program.sieve", "-t", target, "--json"), &result)
	addrs := map[string]bool{}
	for _, f := range result.Functions {
		addrs[f.Addr] = f.Tripwired
	}
	return addrs, result.Reachable
}

func TestLargeCodeModel(t *testing.T) {
	need(t, "clang")
	for _, compiler := range []string{
		"gcc -O0", "gcc -Os", "gcc -Os -fno-pie -no-pie", "clang -O0", "clang -O2", "clang -O2 -fno-pie -no-pie",
	} {
		t.Run(compiler, func(t *testing.T) {
			t.Parallel()
			b := newBench(t)
			b.sh("%s -w -mcmodel=large $DATA/programs/far.c -o symbols; strip symbols -o program", compiler)
			if left := b.rewrite("program").Modules[0].Left; len(left) > 0 {
				t.Errorf("left out: %v", left)
			}
			symbols := b.symbols("symbols")
			for _, target := range []string{"import:rmdir", "import:unlink"} {
				tripwired, reachable := b.tripwired(target)
				if !reachable || tripwired[symbols["act"]] || !tripwired[symbols["afterwards"]] {
					t.Errorf("%s is reachable: %v; tripwires: %v, in %v", target, reachable, tripwired, symbols)
				}
			}
			b.write("seeds/a", "AAAA")
			for target, first := range map[string]string{"string:the far goal": "^h", "import:unlink": "^u"} {
				b.sh("rm -rf out")
				b.fuzz(20000, "-i", "seeds", "-t", target, "--stop-on", "reach", "program.sieve", "@@")
				input := b.inputs(corpus.Reached)[0]
				b.expect(b.read(input), first)
				if want, got := b.must("./program", input), b.must("./program.sieve", input); got != want {
					t.Errorf("%q became %q", want, got)
				}
			}
		})
	}
}

func TestFreePascal(t *testing.T) {
	need(t, "fpc")
	for _, flags := range []string{"-O2", "-O2 -dLIBC"} {
		t.Run(flags, func(t *testing.T) {
			t.Parallel()
			b := newBench(t)
			b.sh("fpc -g -XX %s -FE. -osymbols $DATA/programs/blocks.pas; strip symbols -o program", flags)
			symbols := b.symbols("symbols")
			if main := b.rewrite("program").Modules[0].Main; main.String() != symbols["PASCALMAIN"] {
				t.Errorf("main is at %v, not at %s", main, symbols["PASCALMAIN"])
			}
			goal := symbols["P$BLOCKS_$$_GOAL"]
			if _, reachable := b.tripwired(goal); !reachable {
				t.Error("no way to the goal is known")
			}
			b.expect(b.sh("echo | ./program.sieve"), "^short\ndone\n$")
			b.write("seeds/a", "AAAA\n")
			s := b.fuzz(50000, "-i", "seeds", "-t", goal, "--stop-on", "reach", "program.sieve")
			b.expect(b.sh("./program < %q", b.inputs(corpus.Reached)[0]), "GOAL")
			if s.Tripwired == 0 || s.Widenings > 0 {
				t.Errorf("%d functions are tripwired, after %d widenings", s.Tripwired, s.Widenings)
			}
		})
	}
}

func TestProgramThatPatchesItselfIsReported(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.write("program.c", `
		__attribute__((noipa)) int licensed(void) { return 0; }
		int main(void) {
			mprotect((long)licensed & -4096, 8192, 7);
			memcpy(licensed, "\xb0\x01\xc3", 3);
			return getchar() + licensed();
		}`)
	b.sh("gcc -O2 -w -s program.c -o program")
	const warning = "program seems to change its own code"
	b.expect(strings.Join(b.rewrite("program").Warnings, "\n"), warning)
	b.expect(b.run(sieverw, "rewrite", "program").stderr, "warning: "+warning)
	b.expect(b.sh("sieverw fuzz -o out --runs 10 program.sieve 2>&1"), "warning: "+warning)
}
