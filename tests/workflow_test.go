package tests

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/sieverw/sieverw/internal/base/text"
)

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{Dir: "testdata/scripts", Setup: func(env *testscript.Env) error {
		env.Setenv("ROOT", root)
		env.Setenv("GOCACHE", strings.TrimSpace(newBench(t).must("go", "env", "GOCACHE")))
		return nil
	}, Cmds: map[string]func(*testscript.TestScript, bool, []string){
		// "fails N COMMAND" wants the exit code N, and a message of a line or two.
		"fails": func(ts *testscript.TestScript, _ bool, args []string) {
			if err := ts.Exec(args[1], args[2:]...); fmt.Sprint(err) != "exit status "+args[0] {
				ts.Fatalf("got %v", err)
			}
			if args[0] != "3" && strings.Count(ts.ReadFile("stderr"), "\n") > 2 {
				ts.Fatalf("the message is too long")
			}
		},
	}})
}

// TestTutorials runs the commands of each tutorial, and looks in their output for the start of each line that it shows.
// A reader follows them all in one folder.
func TestTutorials(t *testing.T) {
	t.Parallel()
	need(t, "gdb", "unzip", "/usr/sbin/lighttpd", "/usr/lib/x86_64-linux-gnu/libexpat.so.1")
	pages, _ := filepath.Glob(root + "/docs/tutorial-*.md")
	if len(pages) != 6 {
		t.Fatalf("found %v", pages)
	}
	folder := newBench(t)
	folder.sh("cp -r $ROOT/examples/demo/{records.c,notes.c,seeds} .")
	for _, page := range pages {
		t.Run(filepath.Base(page), func(t *testing.T) {
			b, said := &bench{TB: t, dir: folder.dir}, ""
			source, err := os.ReadFile(page)
			b.check(err)
			for _, block := range regexp.MustCompile("(?s)```(sh|text)\n(.*?)```").FindAllStringSubmatch(string(source), -1) {
				if block[1] == "sh" {
					said = b.sh("exec 2>&1; %s", block[2])
					continue
				}
				for line := range strings.Lines(block[2]) {
					b.expect(said, strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSpace(line)), "…", ".*"))
				}
			}
		})
	}
}

func TestDemo(t *testing.T) {
	b := newBench(t)
	b.expect(b.sh("make -s -C $ROOT -o build demo"), `(?s)functions are tripwired.*SIGFPE`)
}

func TestTargetForms(t *testing.T) {
	need(t, "gdb", "valgrind")
	b := newBench(t)
	b.sh(`g++ -O2 -g -w $DATA/programs/names.cc -o full; objcopy --only-keep-debug full symbols; strip full -o program
		sieverw rewrite program
		g++ -O1 -g -w -fsanitize=address $DATA/programs/names.cc -o asan; printf E > crash; ./asan crash 2> asan.txt || true
		gdb -batch -ex run -ex bt --args ./program crash > gdb.txt 2>&1
		gdb -batch -ex run -ex bt --args ./full crash > gdb-lines.txt 2>&1
		valgrind ./program crash 2> valgrind.txt || true`)
	erase := b.symbols("full")["shapes::Circle::erase"]
	addr, _ := strconv.ParseUint(erase, 0, 64)
	b.write("list.txt", "# targets\nnames.cc:10\n")
	forms := []string{
		erase, erase[2:], strings.ToUpper(erase), fmt.Sprintf("FUN_%08x", addr+0x100000), fmt.Sprintf("sub_%X", addr),
		"program+" + erase,
		"_ZN6shapes6Circle5eraseEv", "shapes::Circle::erase", "shapes::Circle::erase()", "Circle::erase", "erase+4",
		"names.cc:10", "programs/names.cc:9",
		"string:cannot erase", "string:cannot erase layer 3 of the circle", "import:fprintf",
	}
	for _, name := range []string{"asan.txt", "gdb.txt", "gdb-lines.txt", "valgrind.txt", "list.txt"} {
		kind := "trace:"
		if name == "list.txt" {
			kind = "file:"
		}
		const logged = "2026-01-02T10:00:00Z [job] \x1b[1;31m$1\x1b[0m\r\n\r\n"
		b.write("pasted-"+name, "\ufeff"+regexp.MustCompile(`(?m)^(.*)\n`).ReplaceAllString(b.read(name), logged))
		forms = append(forms, kind+name, kind+"pasted-"+name)
	}
	for _, form := range forms {
		b.expect(form+"\n"+b.must(sieverw, "inspect", "program.sieve", "--debug-file", "symbols", "-t", form),
			`(?m)^`+erase+` +\d+ target`)
	}
	for form, want := range map[string]string{
		"shapes::Circle::draw": `ambiguous.*draw\(int\)`, "shapes::Circle::erose": "did you mean shapes::Circle::erase",
		"names.cc:3": "nearest line that has is names.cc:[56]",
		"name.cc:10": "nearest names are: names.cc", "import:fprint": "did you mean import:fprintf", "puts": "import:puts",
		"0x2004": `in \.rodata, not in code`,
	} {
		b.expect(b.run(sieverw, "inspect", "program.sieve", "--debug-file", "symbols", "-t", form).stderr, want)
	}
}

func TestTextStaysText(t *testing.T) {
	need(t, "chromium")
	b, name := newBench(t), "x\x1b[31m</script><img src=x onerror=\"document.title='hit'\">';$(touch hit)"
	b.sh(`g++ -O2 -w $DATA/programs/names.cc -o program; objcopy --redefine-sym _ZN6shapes6Circle5eraseEv=%s program
		sieverw rewrite program`, text.Quote(strings.ReplaceAll(name, "=", ":")))
	erase := b.symbols("program")["main"]
	b.fuzz(5000, "-t", erase, "--stop-on", "crash", "--", "program.sieve", "@@", name)
	for _, command := range []string{"inspect program.sieve", "inspect out --dot", "triage out"} {
		if said := b.sh("sieverw %s", command); strings.Contains(said, "\x1b") || !strings.Contains(said, `x1b[31m`) {
			t.Errorf("%s: %q", command, said)
		}
	}
	b.sh(`(eval "$(sieverw triage out | sed -n 's/.*to repeat: //p')") || test $? = 139; test ! -e hit
		sieverw report out --drcov out.drcov`)
	page := b.browse("out/report.html")
	b.expect(page, `(?s)<title>sieverw: program</title>.*SIGSEGV at.*<polyline.*<g transform.*class="s2"`)
	if strings.Contains(page, "<img") {
		t.Error("a name became an element")
	}
	head, table, _ := strings.Cut(b.read("out.drcov"), " bbs\n")
	b.expect(head, fmt.Sprintf(`(?s)^DRCOV VERSION: 2\n.*/program\nBB Table: %d$`, len(table)/8))
	main, _ := strconv.ParseUint(erase, 0, 32)
	if !strings.Contains(table, string(binary.LittleEndian.AppendUint32(nil, uint32(main)))) {
		t.Error("main is not in the coverage")
	}
}

// browse returns a page as Chromium has it once its script has run.
func (b *bench) browse(page string) string {
	words := strings.Fields(`chromium --headless --disable-gpu --disable-quic --no-first-run
		--disable-background-networking --disable-component-update --disable-sync --dump-dom`)
	if os.Geteuid() == 0 {
		words = append(words, "--no-sandbox")
	}
	return b.must(append(words, "--user-data-dir="+b.path("browser"), "file://"+b.path(page))...)
}

func TestReportOfManyFunctions(t *testing.T) {
	need(t, "chromium")
	t.Parallel()
	b := newBench(t)
	b.sh(`(echo '.text; .globl many; many:'; seq -f 'call f%%g' 50000; echo ret
			seq -f 'f%%g: mov $1, %%%%eax; ret' 50000) > many.s
		gcc -O2 -w $DATA/programs/misbehave.c many.s -Wl,-z,noexecstack -o program; sieverw rewrite program
		sieverw fuzz -t many -o out --runs 100 program.sieve plain @@; sieverw report out`)
	page := b.browse("out/report.html")
	b.expect(page, `and 49\d\d\d more`)
	if strings.Count(page, "<g ") > 100 {
		t.Error("too much is drawn")
	}
}

func TestWithAFL(t *testing.T) {
	need(t, "afl-fuzz", "gnuplot")
	t.Setenv("AFL_SKIP_CPUFREQ", "1")
	t.Setenv("AFL_NO_AFFINITY", "1")
	t.Setenv("AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES", "1")
	b := misbehaving(t)
	b.sh(`printf go > go
		for input in go seeds/a; do afl-showmap -q -o $(basename $input).map -- ./program.sieve plain $input; done
		if cmp -s go.map a.map; then exit 1; fi
		mkdir theirs; cp go theirs/only; afl-fuzz -M main -i theirs -o out -E 200 -- ./program.sieve crashes @@
		sieverw fuzz -t goal --without solving -i seeds -o out --duration 60s --stop-on reach -- program.sieve crashes @@
		ls out/default/queue/*sync:main*; sieverw fuzz -o out --duration 3s -- program.sieve crashes @@`)
	b.expect(b.sh("afl-whatsup -d out; afl-plot out/default plots; ls plots"), `(?s)>>> program.*Fuzzers alive.*edges.png`)
	b.sh(`AFL_IMPORT_FIRST=1 afl-fuzz -M second -i theirs -o out -E 100 -- ./program.sieve crashes @@
		ls out/second/queue/*sync:default*`)
}

func TestInstall(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.sh(`mkdir source
		(cd $ROOT; git ls-files -co --exclude-standard | tar cf - --ignore-failed-read -T -) | tar xf - -C source
		(cd source; git init -q; git add -A; git -c user.name=test -c user.email=test@example.org commit -qm test; make -s dist)
		tar xf source/dist/sieverw-*.tar.gz; git clone -q "file://$PWD/source" clone
		(cd clone; GOBIN=$PWD/../installed go install ./cmd/sieverw)
		cp source/examples/demo/records .; cp -r source/examples/demo/seeds .; rm -rf source clone
		for tool in sieverw-*/sieverw installed/sieverw; do
			if ldd $tool; then exit 1; fi; rm -rf out; $tool --version; $tool rewrite records
			$tool fuzz -t 'string:tile record' -i seeds -o out --seed 1 --runs 2000000 --stop-on reach -- ./records.sieve @@
		done`)
}
