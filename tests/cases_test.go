package tests

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/internal/tool/inspect"
)

// builds are the ways in which a case is compiled. Each case is a C file whose header says what must hold:
// its target (which prints GOAL), a solution and a seed, what to expect (reach, crash or heap-error), the functions
// that are allowed and tripwired, conditions on the status, input on stdin, a library part, and builds to skip.
var builds = map[string]string{
	"default":     "gcc -O2",
	"O0":          "gcc -O0",
	"no-pie":      "gcc -O3 -fno-pie -no-pie",
	"cet":         "gcc -Os -fcf-protection=full -fno-plt -Wl,-z,ibtplt",
	"no-eh-frame": "gcc -O2 -fno-asynchronous-unwind-tables",
	"static":      "gcc -O2 -static",
	"static-pie":  "gcc -O1 -static-pie",
	"gold":        "gcc -O2 -fuse-ld=gold",
	"packed":      "gcc -O2 -flto -flto-partition=none -Wl,-z,pack-relative-relocs",
	"no-sections": "gcc -O2",
	"clang":       "clang -O2 -fuse-ld=lld",
	"clang-Os":    "clang -Os -fno-pie -no-pie",
	"musl":        "musl-gcc -O2",
	"musl-static": "musl-gcc -O2 -static",
}

type testCase struct {
	*bench
	source, build string
	header        map[string]string
	symbols       map[string]string
}

func TestCases(t *testing.T) {
	sources, _ := filepath.Glob(root + "/tests/testdata/cases/*/*.c*")
	for _, source := range sources {
		text, _ := os.ReadFile(source)
		header := map[string]string{}
		for _, match := range regexp.MustCompile(`(?m)^// ([a-z]+): *(.*)$`).FindAllStringSubmatch(string(text), -1) {
			header[match[1]] = match[2]
		}
		for build := range builds {
			c := testCase{source: source, build: build, header: header, symbols: map[string]string{}}
			if c.applies(string(text)) {
				t.Run(filepath.Base(source)+"/"+build, func(t *testing.T) {
					t.Parallel()
					c.bench = newBench(t)
					c.check()
				})
			}
		}
	}
}

func (c testCase) applies(text string) bool {
	_, library := c.header["library"]
	skipped := strings.Fields(c.header["skip"])
	everyBuild := strings.Contains(c.source, "/core/") || strings.Contains(c.source, "/binaries/")
	switch {
	case !everyBuild && !slices.Contains([]string{"default", "O0", "clang", "static"}, c.build):
	case strings.Contains(c.build, "musl") && (strings.HasSuffix(c.source, ".cc") || slices.Contains(skipped, "musl")):
	case strings.Contains(c.build, "static") && (library || c.header["expect"] == "heap-error"):
	case c.build == "packed" && strings.Contains(text, "__asm__"): // link-time optimisation loses sight of top-level assembly
	default:
		return !slices.Contains(skipped, c.build)
	}
	return false
}

// literal reads b"..." or b"..." * N.
func literal(text string) string {
	quoted, times, _ := strings.Cut(text[1:], " * ")
	unit, _ := strconv.Unquote(quoted)
	count, _ := strconv.Atoi(cmp.Or(times, "1"))
	return strings.Repeat(unit, count)
}

func (c testCase) compile(output, flags string) {
	compiler := builds[c.build]
	if strings.HasSuffix(c.source, ".cc") {
		compiler = strings.NewReplacer("gcc", "g++", "clang", "clang++").Replace(compiler)
	}
	if strings.Contains(flags, "-shared") {
		compiler = strings.ReplaceAll(compiler, "-fno-pie -no-pie", "")
	}
	need(c, strings.Fields(compiler)[0])
	c.sh("%s -w -pthread -I$DATA/cases %s -o %s %s", compiler, c.source, output, flags)
	for name, addr := range c.bench.symbols(output) {
		c.symbols[name] = output + ":" + addr
	}
	c.must("strip", output)
	if c.build == "no-sections" && output == "program" { // the linker needs those of a library
		c.sh(`head -c 8 /dev/zero | dd of=%[1]s bs=1 seek=40 conv=notrunc
			head -c 4 /dev/zero | dd of=%[1]s bs=1 seek=60 conv=notrunc`, output)
	}
}

func (c testCase) feed(program, input string) outcome {
	if c.header["input"] == "stdin" {
		return c.run("sh", "-c", `exec "$0" < "$1"`, program, input)
	}
	return c.run(program, input)
}

func (c testCase) succeeds(input string) bool {
	if c.header["expect"] == "heap-error" {
		return strings.Contains(c.feed("./judge", input).stderr, "AddressSanitizer")
	}
	o := c.feed("./program", input)
	return strings.Contains(o.stdout, "GOAL") && (c.header["expect"] == "" || o.code < 0)
}

func (c testCase) check() {
	link, rewrite, compared := "", "", []string{"seeds/seed", "solution"}
	if flags, ok := c.header["library"]; ok {
		c.compile("libcase.so", "-shared -fPIC -DLIBRARY -Wl,-soname,libcase.so "+flags)
		link, rewrite = "-L. -lcase '-Wl,-rpath,$ORIGIN'", "--lib libcase"
	}
	c.compile("program", link)
	if c.header["expect"] == "heap-error" {
		c.sh("gcc -w -fsanitize=address -I$DATA/cases %s -o judge", c.source)
		rewrite, compared = "--heap-checks", compared[:1]
	}
	c.write("seeds/seed", literal(cmp.Or(c.header["seed"], `b"A" * 32`)))
	c.write("solution", literal(c.header["solution"]))
	if !c.succeeds("solution") || c.succeeds("seeds/seed") {
		c.Fatal("the case is wrong")
	}
	// The copy is moved with its libraries, as a user may do.
	c.sh("mkdir first; sieverw rewrite program -o first/program %s; mv first copy", rewrite)
	for _, input := range compared {
		if before, after := c.feed("./program", input), c.feed("copy/program", input); before != after {
			c.Errorf("on %s, %+v became %+v", input, before, after)
		}
	}
	c.checkAnalysis()
	c.checkCampaign()
}

func (c testCase) checkAnalysis() {
	var listing inspect.Listing
	c.decode(c.must(sieverw, "inspect", "copy/program", "-t", c.symbols[c.header["target"]], "--json"), &listing)
	verdicts := map[string]string{}
	for _, f := range listing.Functions {
		verdict := "allowed"
		if f.Tripwired {
			verdict = "tripwired"
		}
		verdicts[f.Module+":"+f.Addr.String()] = verdict
	}
	for _, verdict := range []string{"allowed", "tripwired"} {
		for name := range strings.FieldsSeq(c.header[verdict]) {
			if got := verdicts[c.symbols[name]]; got != verdict {
				c.Errorf("%s is %q, want %s", name, got, verdict)
			}
		}
	}
}

func (c testCase) checkCampaign() {
	goal, kind := "reach", corpus.Reached
	if c.header["expect"] != "" {
		goal, kind = "crash", corpus.Crashes
	}
	args := []string{"-t", c.symbols[c.header["target"]], "-i", "seeds", "--stop-on", goal, "--", "copy/program"}
	if c.header["input"] != "stdin" {
		args = append(args, "@@")
	}
	c.fuzz(2_000_000, args...)
	if len(c.inputs(kind)) == 0 {
		c.Errorf("nothing in %s", kind)
	}
	for _, input := range c.inputs(kind) {
		if !c.succeeds(input) {
			c.Errorf("%s does not repeat in the original", input)
		}
	}
	if c.build != "default" {
		return
	}
	var status map[string]any
	c.decode(c.read("out/status.json"), &status)
	for condition := range strings.FieldsSeq(c.header["status"]) {
		if err := holds(condition, status); err != nil {
			c.Error(err)
		}
	}
}

// holds checks "field=value" or "field>0" against a status.
func holds(condition string, status map[string]any) error {
	field, want, isEquation := strings.Cut(condition, "=")
	field, isPositive := strings.CutSuffix(field, ">0")
	got, present := status[field]
	number, _ := got.(float64)
	switch {
	case isEquation == isPositive:
		return fmt.Errorf("%s is neither field=value nor field>0", condition)
	case !present:
		return fmt.Errorf("want %s, but the status has no such field", condition)
	case isEquation && fmt.Sprint(got) != want, isPositive && number <= 0:
		return fmt.Errorf("want %s, got %v", condition, got)
	}
	return nil
}

func TestConditionsOnAStatus(t *testing.T) {
	status := map[string]any{"runs": 3.0, "hangs": 0.0, "state": "FUZZ", "never": nil}
	for condition, want := range map[string]bool{
		"runs>0": true, "hangs=0": true, "state=FUZZ": true,
		"hangs>0": false, "absent>0": false, "never>0": false, "state>0": false, "state=EXP": false, "runs": false,
	} {
		if err := holds(condition, status); (err == nil) != want {
			t.Errorf("%s gave %v", condition, err)
		}
	}
}
