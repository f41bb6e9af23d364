// Command everyday measures installed tools under the snapshot, against sieverw's own fork server.
//
// Each tool of tools.txt is rewritten with --lib auto, and fuzzed with no target from one seed: once with the
// default executor, and straight afterwards with --executor fork.
package main

import (
	"context"
	_ "embed"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sieverw/sieverw/fuzzer"
	"github.com/sieverw/sieverw/internal/campaign/record"
)

var (
	work     = flag.String("work", "build/everyday", "the folder for seeds, rewritten tools and campaigns")
	sieverw  = flag.String("sieverw", "bin/sieverw", "the build to measure")
	duration = flag.Duration("duration", 8*time.Second, "of each campaign")
	only     = flag.String("only", "", "measure only these tools, with commas between them")
	jobs     = flag.Int("j", 1, "campaigns at once")
)

//go:embed tools.txt
var toolList string

//go:embed make-seeds
var makeSeeds string

type tool struct {
	seed, name string
	args       []string
}

func main() {
	flag.Parse()
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	if err := writeSeeds(ctx); err != nil {
		return err
	}
	tools := chosenTools()
	results := make([]result, len(tools))
	// All are rewritten first, as that takes every core.
	for _, t := range tools {
		if err := t.rewrite(ctx); err != nil {
			return err
		}
	}
	var campaigns errgroup.Group
	campaigns.SetLimit(*jobs)
	for i, t := range tools {
		campaigns.Go(func() (err error) {
			results[i], err = t.measure(ctx)
			return err
		})
	}
	if err := campaigns.Wait(); err != nil {
		return err
	}
	writeTable(os.Stdout, results)
	return nil
}

func chosenTools() []tool {
	var tools []tool
	for line := range strings.Lines(toolList) {
		words := strings.Fields(line)
		if !strings.HasPrefix(line, "#") && (*only == "" || slices.Contains(strings.Split(*only, ","), words[1])) {
			tools = append(tools, tool{words[0], words[1], words[2:]})
		}
	}
	return tools
}

func writeSeeds(ctx context.Context) error {
	folder := filepath.Join(*work, "seeds")
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return err
	}
	script := exec.CommandContext(ctx, "sh", "-c", makeSeeds)
	script.Dir = folder
	if said, err := script.CombinedOutput(); err != nil {
		return fmt.Errorf("cannot make the seeds: %w\n%sinstall the packages that docs/development.md lists", err, said)
	}
	return nil
}

func (t tool) path(parts ...string) string {
	return filepath.Join(append([]string{*work, t.name}, parts...)...)
}

func (t tool) rewrite(ctx context.Context) error {
	original, err := exec.LookPath(t.name)
	if err != nil {
		return fmt.Errorf("%w; install the packages that docs/development.md lists", err)
	}
	if err := os.MkdirAll(t.path(), 0o755); err != nil {
		return err
	}
	return command(ctx, "rewrite", original, "--lib", "auto", "-o", t.path(t.name))
}

func (t tool) measure(ctx context.Context) (result, error) {
	usual, err := t.fuzz(ctx, "auto")
	if err != nil {
		return result{}, err
	}
	forked, err := t.fuzz(ctx, "fork")
	return result{t.name, usual, forked}, err
}

func (t tool) fuzz(ctx context.Context, executor string) (*fuzzer.Status, error) {
	out := t.path(executor)
	if err := os.RemoveAll(out); err != nil {
		return nil, err
	}
	words := []string{
		"fuzz", "--seed", "1", "--duration", duration.String(), "--executor", executor,
		"-i", filepath.Join(*work, "seeds", t.seed), "-o", out, "--", t.path(t.name),
	}
	if err := command(ctx, append(words, t.args...)...); err != nil {
		return nil, err
	}
	status := &fuzzer.Status{}
	return status, record.Read(out, record.StatusFile, status)
}

func command(ctx context.Context, args ...string) error {
	if said, err := exec.CommandContext(ctx, *sieverw, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("sieverw %s: %w\n%s", strings.Join(args, " "), err, said)
	}
	return nil
}
