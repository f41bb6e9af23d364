package compare

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sieverw/sieverw/internal/base/atomicfile"
	"github.com/sieverw/sieverw/internal/base/limited"
	"github.com/sieverw/sieverw/internal/base/parallel"
	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/internal/binary/target"
	"github.com/sieverw/sieverw/rewriter"
)

// Limits of the files in a comparison's folder.
const (
	maxNote    = 1 << 20 // a build's settings, and a fuzzer's statistics
	maxPrinted = 1 << 30 // the compiler's graph
)

func (r *Run) buildPath(p *Program, build string) string {
	return filepath.Join(r.Folder, "builds", p.Name, build)
}

// checkTools names what is missing with the package that has it.
func (r *Run) checkTools() error {
	var needed [][2]string
	if slices.ContainsFunc(r.Programs, func(p Program) bool { return p.Build != "" }) {
		needed = append(needed, [2]string{"clang", "clang"}, [2]string{"strip", "binutils"})
	}
	if slices.ContainsFunc(r.Fuzzers, isPeer) {
		needed = append(needed, [2]string{"afl-fuzz", "afl++"}, [2]string{"afl-clang-fast", "afl++"})
	}
	for _, tool := range needed {
		if _, err := exec.LookPath(tool[0]); err != nil {
			return fmt.Errorf("%s is not installed; install the package %s", tool[0], tool[1])
		}
	}
	return nil
}

// claim refuses a folder whose results come from other settings. More trials, fuzzers and programs may be added.
func (r *Run) claim(p *Program) error {
	path := r.buildPath(p, "settings")
	settings := fmt.Appendf(nil, "1 %x\n", sha256.Sum256(fmt.Appendf(nil, "%q %v", fmt.Sprint(*p), r.budget)))
	earlier, err := limited.ReadFile(path, maxNote)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err == nil && string(earlier) != string(settings) {
		return fmt.Errorf("%s holds results for %s with other settings; give -o another folder", r.Folder, p.Name)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return atomicfile.Write(path, settings, 0o644)
}

// prepare makes every build that is not there yet, and checks the targets, before any trial starts.
func (r *Run) prepare(ctx context.Context) error {
	if err := r.checkTools(); err != nil {
		return err
	}
	var steps []func() error
	for i := range r.Programs {
		p := &r.Programs[i]
		if err := r.claim(p); err != nil {
			return err
		}
		// The judge's build is one that no fuzzer runs, and in which every function is still there.
		steps = append(steps,
			func() error { return r.buildOurs(ctx, p, "plain", "-O2") },
			func() error { return r.buildOurs(ctx, p, "neutral", "-O1 -fno-inline") })
		if r.Graphs {
			steps = append(steps, func() error { return r.buildGraph(ctx, p) })
		}
		var builds []string
		for _, fuzzer := range slices.DeleteFunc(slices.Clone(r.Fuzzers), func(f string) bool { return !isPeer(f) }) {
			builds = append(builds, fuzzer, strings.TrimSuffix(fuzzer, "-cmplog"))
		}
		for _, build := range slices.Compact(slices.Sorted(slices.Values(builds))) {
			steps = append(steps, func() error { return r.buildPeer(ctx, p, build) })
		}
	}
	failures := make([]error, len(steps))
	parallel.Each(len(steps), func(_ *struct{}, i int) { failures[i] = steps[i]() })
	if i := slices.IndexFunc(failures, func(err error) bool { return err != nil }); i >= 0 {
		return failures[i]
	}
	return nil
}

func (r *Run) compile(ctx context.Context, p *Program, build, script string, env ...string) error {
	out := r.buildPath(p, build)
	if _, err := os.Stat(out); err == nil {
		return nil
	}
	r.Log("building " + p.Name + ": " + build)
	c := exec.CommandContext(ctx, "sh", "-ec", script)
	c.Dir = r.folder
	c.Env = slices.Concat(os.Environ(), env, []string{"OUT=" + out + ".partial"})
	if said, err := c.CombinedOutput(); err != nil {
		return fmt.Errorf("building %s as %s failed (%w):\n%s", p.Name, build, err, lastLines(said))
	}
	if err := os.Rename(out+".partial", out); err != nil {
		return fmt.Errorf("the build command of %s wrote nothing to $OUT", p.Name)
	}
	return nil
}

func lastLines(output []byte) string {
	lines := strings.Split(strings.TrimSpace(string(output)), "\n")
	return strings.Join(lines[max(len(lines)-6, 0):], "\n")
}

func (r *Run) buildPeer(ctx context.Context, p *Program, build string) error {
	script, env := p.Build, []string{"CC=afl-clang-fast", "CXX=afl-clang-fast++", "CFLAGS=-O2", "AFL_QUIET=1"}
	if strings.Contains(build, "persistent") {
		script = p.Harness
	}
	if strings.HasSuffix(build, "-cmplog") {
		env = append(env, "AFL_LLVM_CMPLOG=1")
	} else if p.HeapChecks { // the build that only logs comparisons need not pay for it
		env = append(env, "AFL_USE_ASAN=1")
	}
	return r.compile(ctx, p, build, script, env...)
}

// buildOurs builds, strips and rewrites. The file with symbols stays beside it as debug data, only to name the target.
func (r *Run) buildOurs(ctx context.Context, p *Program, build, flags string) error {
	original, rewritten := r.path(p.Binary), r.buildPath(p, build+".sieve")
	if p.Build != "" {
		original = r.buildPath(p, build)
		env := []string{"CC=clang", "CXX=clang++", "CFLAGS=" + flags + " -g -Wl,--build-id"}
		if err := r.compile(ctx, p, build+".debug", p.Build, env...); err != nil {
			return err
		}
		if err := r.compile(ctx, p, build, `strip -o "$OUT" "$IN"`, "IN="+original+".debug"); err != nil {
			return err
		}
	}
	if _, err := os.Stat(rewritten); err != nil {
		o := rewriter.Options{Program: original, Output: rewritten, Libraries: p.Libraries, HeapChecks: p.HeapChecks}
		if _, err := rewriter.Rewrite(ctx, o); err != nil {
			return err
		}
	}
	_, _, err := openWithTarget(rewritten, p)
	return err
}

func openWithTarget(path string, p *Program) (*program.Program, []target.Target, error) {
	opened, err := program.Open(path)
	if err != nil || p.Target == "" {
		return opened, nil, err
	}
	targets, err := target.Resolve(opened, []string{p.Target})
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", p.Name, err)
	}
	return opened, targets, nil
}
