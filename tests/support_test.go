// Package tests holds the end-to-end tests. They build small programs, and use the command as a user does.
package tests

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/fuzzer"
)

var root, sieverw string

func TestMain(m *testing.M) {
	root, _ = filepath.Abs("..")
	sieverw = filepath.Join(root, "bin/sieverw")
	if out, err := exec.Command("make", "-s", "-C", root, "build").CombinedOutput(); err != nil {
		fmt.Println(string(out))
		os.Exit(1)
	}
	_ = os.Setenv("PATH", filepath.Dir(sieverw)+":"+os.Getenv("PATH"))
	os.Exit(m.Run())
}

// need skips a test whose tools are missing, except in CI, which installs them all.
func need(t testing.TB, tools ...string) {
	t.Helper()
	for _, tool := range tools {
		_, notOnPath := exec.LookPath(tool)
		_, notThere := os.Stat(tool)
		if notOnPath == nil || notThere == nil {
			continue
		}
		if os.Getenv("CI") != "" {
			t.Fatalf("%s is not installed", tool)
		}
		t.Skipf("%s is not installed", tool)
	}
}

// bench is a folder to work in.
type bench struct {
	testing.TB
	dir   string
	stdin []byte
}

func newBench(t testing.TB) *bench { return &bench{TB: t, dir: t.TempDir()} }

type outcome struct {
	code           int // -1 for a signal
	stdout, stderr string
}

func (b *bench) path(name string) string { return filepath.Join(b.dir, name) }

func (b *bench) command(words ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	b.Cleanup(cancel)
	c := exec.CommandContext(ctx, words[0], words[1:]...)
	c.Dir, c.Stdin = b.dir, bytes.NewReader(b.stdin)
	return c
}

func (b *bench) run(words ...string) outcome {
	b.Helper()
	var stdout, stderr strings.Builder
	c := b.command(words...)
	c.Stdout, c.Stderr = &stdout, &stderr
	if err := c.Run(); c.ProcessState == nil {
		b.Fatal(err)
	}
	return outcome{c.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

func (b *bench) must(words ...string) string {
	b.Helper()
	o := b.run(words...)
	if o.code != 0 {
		b.Fatalf("%q: exit %d\n%s%s", words, o.code, o.stdout[max(len(o.stdout)-2000, 0):], o.stderr)
	}
	return o.stdout
}

// sh runs a line of shell, in which $ROOT is the checkout and $DATA the tests' data.
func (b *bench) sh(format string, args ...any) string {
	b.Helper()
	return b.must("bash", "-ec", fmt.Sprintf("ROOT=%q; DATA=$ROOT/tests/testdata; ", root)+fmt.Sprintf(format, args...))
}

func (b *bench) check(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func (b *bench) write(name, content string) {
	b.Helper()
	b.check(os.MkdirAll(filepath.Dir(b.path(name)), 0o755))
	b.check(os.WriteFile(b.path(name), []byte(content), 0o644))
}

func (b *bench) read(name string) string {
	b.Helper()
	data, err := os.ReadFile(b.path(name))
	b.check(err)
	return string(data)
}

func (b *bench) decode(text string, value any) {
	b.Helper()
	b.check(json.Unmarshal([]byte(text), value))
}

// fuzz runs a campaign in "out" with a fixed seed and a budget of runs.
func (b *bench) fuzz(runs int, args ...string) *fuzzer.Status {
	b.Helper()
	status := &fuzzer.Status{}
	words := []string{sieverw, "fuzz", "-o", "out", "--seed", "1", "--runs", fmt.Sprint(runs), "--json"}
	b.decode(b.must(append(words, args...)...), status)
	return status
}

func (b *bench) inputs(kind corpus.Kind) []string {
	var paths []string
	for _, name := range corpus.List(b.path("out"), kind) {
		paths = append(paths, filepath.Join(corpus.Dir("out", kind), name))
	}
	return paths
}

func (b *bench) expect(text, pattern string) {
	b.Helper()
	if !regexp.MustCompile(pattern).MatchString(text) {
		b.Errorf("want %q in:\n%.3000s", pattern, text)
	}
}

var symbolLine = regexp.MustCompile(`(?m)^0*(\w+) [tTwW] ([^(\n]+)(\(.*\))?$`)

// symbols returns the addresses of a file's functions, as targets.
func (b *bench) symbols(file string) map[string]string {
	addrs := map[string]string{}
	for _, match := range symbolLine.FindAllStringSubmatch(b.must("nm", "-C", file), -1) {
		addrs[match[2]] = "0x" + match[1]
	}
	return addrs
}

// misbehaving rewrites the program that does what its first argument says.
func misbehaving(t testing.TB) *bench {
	b := newBench(t)
	b.sh("gcc -O2 -w $DATA/programs/misbehave.c -o program; sieverw rewrite program; mkdir seeds; printf AAAA > seeds/a")
	return b
}
