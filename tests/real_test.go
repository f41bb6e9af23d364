package tests

import (
	"debug/elf"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/internal/binary/diff"
	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/tests/real"
)

func prepare(t testing.TB, name string) (b *bench, command []string, seeds string) {
	need(t, name)
	b = newBench(t)
	for _, p := range real.Programs {
		if p.Name == name {
			var err error
			command, seeds, err = p.Prepare(b.dir)
			b.check(err)
		}
	}
	return b, command, seeds
}

func withInput(command []string, input string) []string {
	return strings.Split(strings.ReplaceAll(strings.Join(command, "\x00"), "@@", input), "\x00")
}

func TestRealPrograms(t *testing.T) {
	need(t, "gdb")
	for name, target := range map[string]string{
		"xmlwf": "libexpat.so.1:XML_ErrorString", "xmllint": "libxml2.so.2:xmlParseCDSect",
		"mujs": "string:malformed escape sequence",
		"tidy": "libtidy.so.5deb1:string:<![CDATA[", "jq": "libjq.so.1:string:Expected separator between values",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b, command, seeds := prepare(t, name)
			files, _ := filepath.Glob(seeds + "/*")
			b.expect(b.must(append([]string{sieverw, "replay", files[0], "-t", target, "--"}, command...)...), "did not reach")
			b.fuzz(1_000_000, append([]string{"-t", target, "-i", seeds, "--stop-on", "reach", "--"}, command...)...)
			reached := b.inputs(corpus.Reached)[0]
			for _, input := range []string{files[0], reached} {
				copied := withInput(command, input)
				if before, after := b.run(append([]string{name}, copied[1:]...)...), b.run(copied...); before != after {
					t.Errorf("%+v became %+v", before, after)
				}
			}
			if _, symbol, _ := strings.Cut(target, ":"); !strings.Contains(target, "string:") {
				gdb := []string{"gdb", "-batch", "-ex", "set breakpoint pending on", "-ex", "break " + symbol, "-ex", "run",
					"--args", name}
				b.expect(b.must(append(gdb, withInput(command, reached)[1:]...)...), "Breakpoint 1, ")
			}
		})
	}
}

func TestCampaignRepeats(t *testing.T) {
	for _, name := range []string{"xmlwf", "xmllint"} {
		b, command, seeds := prepare(t, name)
		var listings [2]string
		for i := range listings {
			b.fuzz(30000, append([]string{"-t", "import:fprintf", "-i", seeds, "--"}, command...)...)
			listings[i] = b.sh("cksum out/default/queue/*; rm -r out")
		}
		if difference := cmp.Diff(strings.Split(listings[0], "\n"), strings.Split(listings[1], "\n")); difference != "" {
			t.Errorf("%s: %.1500s", name, difference)
		}
	}
}

const duktape = "/usr/share/duktape/duktape.c"

func TestRecovery(t *testing.T) {
	need(t, duktape, "clang", "musl-gcc")
	const (
		image  = "$ROOT/examples/parsers/image.c -I/usr/include -lm"
		script = "$ROOT/examples/parsers/duktape.c -I/usr/share/duktape " + duktape + " -lm"
		json   = "$ROOT/examples/parsers/nlohmann.cc"
	)
	for _, build := range []string{
		"gcc -O2 " + image, "gcc -O0 -fno-pie -no-pie " + script, "gcc -O2 -fno-asynchronous-unwind-tables " + image,
		"clang -Os -fno-asynchronous-unwind-tables " + image, "g++ -O2 -static " + json, "clang++ -O2 -fuse-ld=lld " + json,
	} {
		t.Run(strings.Split(build, " $")[0], func(t *testing.T) {
			t.Parallel()
			b := newBench(t)
			b.sh("%s -w -o full; strip full -o stripped", build)
			f, err := elf.Open(b.path("full"))
			b.check(err)
			symbols, err := f.Symbols()
			b.check(err)
			truth := map[cfg.Addr]string{}
			for _, s := range symbols {
				kind := elf.ST_TYPE(s.Info)
				if (kind == elf.STT_FUNC || kind == elf.STT_GNU_IFUNC) && s.Value != 0 && !strings.Contains(s.Name, ".cold") {
					truth[cfg.Addr(s.Value)] = s.Name
				}
			}
			m, err := program.Lift(b.path("stripped"))
			b.check(err)
			total := len(truth)
			for _, function := range m.Funcs {
				if truth[function.Addr] == "" {
					t.Errorf("invented %v", function.Addr)
				}
				delete(truth, function.Addr)
			}
			t.Logf("found %d of %d", total-len(truth), total)
			if 200*len(truth) > total {
				t.Errorf("missed %v", truth)
			}
		})
	}
}

func TestDiffOfOneLine(t *testing.T) {
	need(t, duktape)
	t.Parallel()
	b := newBench(t)
	// The change adds a string and a call, which moves the code and the data after it.
	const after = `/^DUK_INTERNAL duk_ret_t duk_bi_string_prototype_trim(duk_hthread \*thr) {/`
	b.sh(`sed '%[2]sa if (duk_get_top(thr) > 7) duk_push_string(thr, "one more line");' %[1]s > new.c
		build() {
			gcc -O1 -fno-inline -w -I/usr/share/duktape $ROOT/examples/parsers/duktape.c $1 -lm -o $2.full
			strip $2.full -o $2
		}
		build %[1]s old & build new.c new; wait $!`, duktape, after)
	var result diff.Result
	b.decode(b.must(sieverw, "diff", "old", "new", "--json"), &result)
	b.expect(b.must(sieverw, "diff", "old", "old"), `of 1,\d+ functions, 0 changed and 0 were added; 0 were removed`)
	name := "duk_bi_string_prototype_trim"
	b.expect(fmt.Sprint(result.Changed), b.symbols("new.full")[name]+" } "+b.symbols("old.full")[name])
	if len(result.Changed)+len(result.Added)+len(result.Removed) > 3 {
		t.Errorf("too many: %+v", result)
	}
}
