package tests

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/internal/binary/target"
)

// aim gives the functions in which a target lies, as addresses in their modules, or else the error.
func (b *bench) aim(rewritten, spec string, debugFiles ...string) string {
	b.Helper()
	p, err := program.Open(b.path(rewritten))
	b.check(err)
	targets, err := target.Resolve(p, []string{spec}, debugFiles...)
	if err != nil {
		return err.Error()
	}
	var functions []string
	for _, t := range targets {
		functions = append(functions, p.Graph.Block(p.Graph.Entry(t.Places[0].Node)).Addr.String())
	}
	return strings.Join(functions, " ")
}

// reporters write a report of the program that follows them.
func reporters() map[string]string {
	tools := map[string]string{
		"gdb":        "gdb -batch -ex run -ex bt --args",
		"gdb-random": "gdb -batch -ex 'set disable-randomization off' -ex run -ex bt --args",
		"valgrind":   "valgrind",
	}
	if newer := os.Getenv("NEWER_VALGRIND"); newer != "" { // 3.25 moved the program
		tools["newer-valgrind"] = newer
	}
	return tools
}

func TestReportsOfRealTools(t *testing.T) {
	need(t, "gdb", "valgrind")
	const compile = "gcc -O1 -w $DATA/programs/reported.c"
	for name, flags := range map[string]string{
		"usual": "", "aligned": "-Wl,-z,max-page-size=0x200000", "fixed": "-no-pie", "library": "-shared -fPIC -DLIBRARY",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBench(t)
			b.sh(`mkdir this other; %[1]s %[2]s -o full; %[1]s %[2]s -DOTHER_BUILD -s -o other/program
				strip full -o this/program`, compile, flags)
			rewrite := ""
			if name == "library" {
				rewrite = "--lib libcase"
				b.sh(`for d in this other; do mv $d/program $d/libcase.so
					%s -DUSER -s -L$d -lcase '-Wl,-rpath,$ORIGIN' -o $d/program; done`, compile)
			}
			b.sh("for d in this other; do sieverw rewrite $d/program %s -o $d.sieve; done", rewrite)
			for tool, command := range reporters() {
				for _, how := range []string{"Segfault", "Abort"} {
					if how == "Abort" && name != "usual" {
						continue
					}
					report := tool + "-" + how
					b.sh("%s this/program %s > %s 2>&1 || true", command, how, report)
					if got, want := b.aim("this.sieve", "trace:"+b.path(report)), b.symbols("full")["fault"]; got != want {
						t.Errorf("want %s, got %s, from:\n%s", want, got, b.read(report))
					}
					b.expect(b.aim("other.sieve", "trace:"+b.path(report)), report+" has a frame .* another build")
				}
			}
		})
	}
}

func TestReportsOfSanitizers(t *testing.T) {
	need(t, "clang")
	t.Parallel()
	b := newBench(t)
	b.sh(`build() { ${CC:-gcc} -O1 -w $DATA/programs/reported.c "$@"; }
		build -o full; strip full -o plain; sieverw rewrite plain
		build -g -fsanitize=address -o named; strip named -o bare; sieverw rewrite bare
		CC=clang build -s -fsanitize=address -Wl,--build-id -o identified
		for build in named bare identified; do ./$build Segfault 2> $build.txt || true; done`)
	aim := func(program, report string, debug ...string) string {
		return b.aim(program, "trace:"+b.path(report), debug...)
	}
	b.expect(aim("bare.sieve", "bare.txt"), "^"+b.symbols("named")["fault"]+"$")
	b.expect(aim("plain.sieve", "bare.txt"), "another build")
	b.expect(aim("plain.sieve", "identified.txt"), "another build")
	b.expect(aim("plain.sieve", "named.txt", b.path("full")), "^"+b.symbols("full")["fault"]+"$")
	b.expect(aim("plain.sieve", "named.txt"), "names outer, which has no symbol here") // main is known, but is not the place
	b.expect(b.aim("plain.sieve", "fault", b.path("named")), "nothing in .*named has this build's id")
}

// manyFunctions rewrites a program with so many functions of C++ names, and lists a thousand of them in each form.
func manyFunctions(t testing.TB, count int) *bench {
	b := newBench(t)
	source, lists := []string{".text", `.file 1 "many.c"`}, map[string]string{}
	for i := range count {
		symbol := fmt.Sprintf("_ZN5space6f%05dEi", i)
		source = append(source, fmt.Sprintf(`.globl %[1]s; .type %[1]s, @function; %[1]s: .loc 1 %[2]d
			lea text%[2]d(%%rip), %%rax; ret; .section .rodata; text%[2]d: .asciz "message %[2]d"; .text`, symbol, i+1))
		if i%(count/1000) == 0 {
			lists["symbols"] += symbol + "\n"
			lists["names"] += fmt.Sprintf("f%05d  # without its namespace\n", i)
			lists["lines"] += fmt.Sprintf("many.c:%d\n", i+1)
			lists["strings"] += fmt.Sprintf("string:message %d\n", i+1)
		}
	}
	b.write("many.s", strings.Join(source, "\n")+"\n")
	for name, list := range lists {
		b.write(name, list)
	}
	b.sh("gcc -g -O2 -w $DATA/programs/misbehave.c many.s -Wl,-z,noexecstack -o program; sieverw rewrite program")
	return b
}

var listForms = []string{"symbols", "names", "lines", "strings"}

func TestAThousandTargets(t *testing.T) {
	t.Parallel()
	b := manyFunctions(t, 2000)
	want := b.aim("program.sieve", "file:"+b.path("symbols"))
	if count := len(strings.Fields(want)); count != 1000 {
		t.Fatalf("%d targets: %.200s", count, want)
	}
	for _, form := range listForms {
		if got := b.aim("program.sieve", "file:"+b.path(form)); got != want {
			t.Errorf("%s gave %.200s", form, got)
		}
	}
}

func TestWarningsAgreeWithTheAnalysis(t *testing.T) {
	t.Parallel()
	b, command, _ := prepare(t, "xmlwf")
	p, err := program.Open(command[0])
	b.check(err)
	var all []target.Target
	unreachable := 0
	for _, m := range p.Modules {
		for _, f := range m.Funcs {
			one := target.Target{Name: f.Addr.String(), Places: []target.Place{{Node: p.Graph.Node(m.Index, f.Entry)}}}
			all = append(all, one)
			warnings := target.Warnings(p, all[len(all)-1:])
			unreachable += len(warnings)
			if why := target.Unreachable(p, one); (why == "") != (warnings == nil) {
				t.Errorf("%s: the analysis says %q, and the warnings %q", one.Name, why, warnings)
			}
		}
	}
	warnings := target.Warnings(p, all)
	b.expect(strings.Join(warnings, "\n"),
		fmt.Sprintf(`^(.* cannot be reached: .*\n){8}.* and %d more cannot`, unreachable-16))
}

func BenchmarkAThousandTargets(m *testing.B) {
	b := manyFunctions(m, 20000)
	for _, form := range listForms {
		one, _ := b.cost(2, "sieverw inspect program.sieve -t \"$(sed 's/ *#.*//;q' "+form+")\"")
		all, _ := b.cost(2, "sieverw inspect program.sieve --targets "+form)
		m.ReportMetric(all, "s-"+form)
		m.ReportMetric(all/one, "×one-of-"+form)
	}
}
