package tests

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sieverw/sieverw/internal/run/trace"
	"github.com/sieverw/sieverw/rewriter"
)

// heapChecked builds a program of testdata/programs, and rewrites a stripped copy of it as "checked".
func heapChecked(t *testing.T, compiler, source string) *bench {
	need(t, strings.Fields(compiler)[0])
	b := newBench(t)
	b.sh("%s -w $DATA/programs/%s -o named", compiler, source)
	b.sh("strip named -o program; sieverw rewrite program --heap-checks -o checked")
	return b
}

func TestHeapChecksOfLibraryCalls(t *testing.T) {
	for name, compiler := range map[string]string{
		"plain":     "gcc -O2 -U_FORTIFY_SOURCE -fno-builtin",
		"fortified": "gcc -O2 -D_FORTIFY_SOURCE=2",
		"musl":      "musl-gcc -O2 -fno-builtin",
	} {
		t.Run(name, func(t *testing.T) {
			b := heapChecked(t, compiler, "heap_calls.c")
			b.write("source", "seven 7\n")
			b.check(os.Symlink("eight 88", b.path("link")))
			for call := range strings.FieldsSeq(b.must("./program")) {
				if want, got := b.run("./program", call, "0"), b.run("./checked", call, "0"); got != want {
					t.Errorf("%s on a block that fits gives %#v; want %#v", call, got, want)
				}
				said := b.run("./checked", call, "1").stderr
				if !regexp.MustCompile(`heap-buffer-overflow: .*, 0 bytes after a block`).MatchString(said) {
					t.Errorf("%s on a block that is too small gives %q", call, said)
				}
			}
			if name == "fortified" {
				expectFortified(b)
			}
		})
	}
}

func expectFortified(b *bench) {
	const leastImported = 40
	fortified := regexp.MustCompile(`__\w+_chk\b`).FindAllString(b.must("nm", "-D", "program"), -1)
	if len(fortified) < leastImported {
		b.Errorf("the program imports only %v", fortified)
	}
	b.expect(b.run("./checked", "stack").stderr, "buffer overflow detected")
}

func TestHeapBlame(t *testing.T) {
	for _, compiler := range []string{"gcc -O2", "gcc -O0", "clang -O0 -Dnoipa=noinline"} {
		b := heapChecked(t, compiler, "heap_blame.c")
		for way, want := range map[string]string{
			"a": "overflow: write of 1 byte, 81 bytes after a block of 13 ",
			"b": "overflow: .* 77 bytes after a block of 13 ",
			"c": "underflow: .* 82 bytes before a block of 14 ",
			"d": "underflow: .* 70 bytes before a block of 14 ",
			"e": "overflow: .* 199 bytes after a block of 13 ",
			"f": "overflow: write of 4 bytes, 175 bytes after a block of 13 ",
			"g": "overflow: .* 183 bytes after a block of 13 ",
			"h": "use-after-free: .* 81 bytes after a freed block of 13 ",
			"i": "overflow: .* 0 bytes after a block of 13 ",
			"j": "use-after-free: .* 0 bytes into a freed block of 13 ",
			"k": "overflow: .* 60000 bytes after a block of 13 ",
			"l": "overflow: .* 300000 bytes after a block of 1048576 ",
		} {
			if said := b.run("./checked", way).stderr; !regexp.MustCompile(want).MatchString(said) {
				t.Errorf("%s, way %s: want %q in %q", compiler, way, want, said)
			}
		}
	}
}

// heapError replays an input, and returns what the allocator reported.
func (b *bench) heapError(input string, command ...string) *trace.HeapError {
	b.Helper()
	var replayed struct{ Crash *trace.Crash }
	b.write("input", input)
	b.decode(b.must(append([]string{sieverw, "replay", "--json", "input", "--"}, command...)...), &replayed)
	if replayed.Crash == nil || replayed.Crash.Heap == nil {
		b.Fatalf("no heap error, but %+v", replayed.Crash)
	}
	return replayed.Crash.Heap
}

// functionsOf names the frames that are in the program, by the symbols that its stripped copy lacks.
func (b *bench) functionsOf(stack []trace.Frame) string {
	command := []string{"addr2line", "-f", "-e", "named"}
	for _, f := range stack {
		if f.Module == "program" {
			command = append(command, (f.Addr - 1).String())
		}
	}
	var names []string
	for pair := range slices.Chunk(strings.Split(strings.TrimSpace(b.must(command...)), "\n"), 2) {
		names = append(names, pair[0])
	}
	return strings.Join(names, " ")
}

func TestHeapStacks(t *testing.T) {
	for compiler, callers := range map[string]string{
		"gcc -O2 -fomit-frame-pointer": " main _start$",
		"gcc -O0 -no-pie":              " main _start$",
		"musl-gcc -O2":                 "", // its qsort has no unwind tables
	} {
		b := heapChecked(t, compiler+" -pthread", "heap_stacks.c")
		report := b.heapError("", "checked")
		b.expect(b.functionsOf(report.Allocated), "^take large growing realigned (recursive ){21}compare"+callers)
		b.expect(b.functionsOf(report.Freed), "^drop large growing realigned (recursive ){3}worker$")
	}
	t.Run("no tables", func(t *testing.T) {
		b := heapChecked(t, "gcc -O2 -pthread -fno-asynchronous-unwind-tables", "heap_stacks.c")
		b.expect(b.functionsOf(b.heapError("", "checked").Allocated), "^take( large)?$")
	})
}

func TestHeapChecksWarnOfOwnAllocator(t *testing.T) {
	const libraries = "/usr/lib/x86_64-linux-gnu/"
	const rust = "rustc -O -C strip=symbols $DATA/programs/heap_own.rs -o program"
	cxx := func(flags string) string { return "g++ -O0 -s $DATA/programs/heap_own.cc -o program " + flags }
	for name, c := range map[string]struct{ needs, build, want string }{
		"usual":           {"g++", cxx(""), ""},
		"own new":         {"g++", cxx("-DOWN_NEW"), ""},
		"own malloc":      {"g++", cxx("-DOWN_MALLOC"), "own allocator: it defines malloc"},
		"no malloc":       {"g++", cxx("-DNO_MALLOC"), "imports no malloc"},
		"shared jemalloc": {libraries + "libjemalloc.so", cxx("-ljemalloc"), ""},
		"jemalloc":        {libraries + "libjemalloc_pic.a", cxx("-ljemalloc_pic"), "jemalloc is linked into it"},
		"tcmalloc":        {libraries + "libtcmalloc_minimal.a", cxx("-l:libtcmalloc_minimal.a"), "tcmalloc is linked into it"},
		"usual Rust":      {"rustc", rust, ""},
		"Rust":            {"rustc", rust + " --cfg own", "global_allocator"},
	} {
		t.Run(name, func(t *testing.T) {
			need(t, c.needs)
			b := newBench(t)
			b.sh("%s", c.build)
			var report rewriter.Report
			rewritten := b.run(sieverw, "rewrite", "program", "--heap-checks", "--json")
			b.decode(rewritten.stdout, &report)
			if c.want == "" && len(report.Warnings) > 0 {
				t.Errorf("needless warnings: %q", report.Warnings)
			}
			b.expect(fmt.Sprint(report.Warnings), c.want)
			b.expect(rewritten.stderr, c.want)
			b.must("./program.sieve")
		})
	}
}

// The archive has a program as the first release rewrote it with heap checks, and that release's allocator.
func TestStoredHeapChecksStillWork(t *testing.T) {
	b := newBench(t)
	b.sh("tar xf $DATA/stored/heap/1.tar.gz")
	report := b.heapError("g", "./program.sieve", "@@")
	b.expect(report.Access, "read of 1 byte, 3 bytes into a freed block of 13 bytes")
	b.expect(fmt.Sprint(report.Allocated, report.Freed), `^\[program\+0x\w+ main.*\] \[program\+0x\w+ main`)
	b.write("seeds/fine", "z")
	s := b.fuzz(20000, "-i", "seeds", "--stop-on", "crash", "./program.sieve", "@@")
	if s.Crashes == 0 || s.Executor != "snapshot" {
		t.Errorf("%d crashes under %s", s.Crashes, s.Executor)
	}
}
