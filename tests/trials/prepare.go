package trials

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

var commit = regexp.MustCompile(`^[0-9a-f]{7,40}$`)

func (m Mode) isCommit() bool { return commit.MatchString(string(m)) }

// Prepare returns the build of sieverw for a mode, and the program as that build rewrites it. It makes those that are missing.
func (b *Bench) Prepare(ctx context.Context, p *Program, mode Mode) (build, rewritten string, err error) {
	build, folder := b.Build, filepath.Join(b.Work, "rewritten")
	if mode.isCommit() {
		folder = filepath.Join(b.Work, string(mode))
		build = filepath.Join(folder, "source", "sieverw")
		if err := buildCommit(ctx, mode, build); err != nil {
			return "", "", err
		}
	}
	rewritten = filepath.Join(folder, p.Name)
	if exists(rewritten) {
		return build, rewritten, nil
	}
	original, err := exec.LookPath(p.Name)
	if err != nil {
		return "", "", fmt.Errorf("%w; install the packages that docs/development.md lists", err)
	}
	args := []string{"rewrite", original, "-o", rewritten}
	if p.Library != "" {
		args = append(args, "--lib", p.Library)
	}
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return "", "", err
	}
	return build, rewritten, Command(ctx, ".", build, args...)
}

func buildCommit(ctx context.Context, mode Mode, build string) error {
	const script = `mkdir -p "$2" && git archive "$1" | tar -x -C "$2" && cd "$2" && CGO_ENABLED=0 go build -o sieverw ./cmd/sieverw`
	if exists(build) {
		return nil
	}
	return Command(ctx, ".", "sh", "-c", script, "sh", string(mode), filepath.Dir(build))
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// Command runs a program in a folder. An error has what it said.
func Command(ctx context.Context, folder, name string, args ...string) error {
	command := exec.CommandContext(ctx, name, args...)
	command.Dir = folder
	if said, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s %.200s: %w\n%s", name, strings.Join(args, " "), err, said)
	}
	return nil
}
