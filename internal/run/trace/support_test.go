package trace

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/internal/run/executor"
	"github.com/sieverw/sieverw/rewriter"
)

// patience is a timeout that no run which ends will meet.
const patience = 20 * time.Second

// court is a folder in which programs are built and judged.
type court struct {
	testing.TB
	dir string
}

func newCourt(t testing.TB, tools ...string) *court {
	for _, tool := range append(tools, "gcc") {
		if _, err := exec.LookPath(tool); err != nil && os.Getenv("CI") == "" {
			t.Skipf("%s is not installed", tool)
		}
	}
	return &court{t, t.TempDir()}
}

func (c *court) check(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

// sh runs a line of shell, in which $DATA is the tests' data.
func (c *court) sh(line string) {
	c.Helper()
	data, err := filepath.Abs("testdata")
	c.check(err)
	shell := exec.Command("bash", "-ec", line)
	shell.Dir, shell.Env = c.dir, append(os.Environ(), "DATA="+data)
	if out, err := shell.CombinedOutput(); err != nil {
		c.Fatalf("%s: %v\n%s", line, err, out)
	}
}

func (c *court) path(name string) string { return filepath.Join(c.dir, name) }

// rewrite rewrites the file named program.
func (c *court) rewrite(o rewriter.Options) *program.Program {
	c.Helper()
	o.Program, o.Output = c.path("program"), c.path("program.sieve")
	_, err := rewriter.Rewrite(c.Context(), o)
	c.check(err)
	p, err := program.Open(o.Output)
	c.check(err)
	return p
}

func (c *court) judge(p *program.Program, how executor.Invocation) *Judge {
	c.Helper()
	how.Name, how.Copies = p.Modules[0].Path, c.path("copies")
	if how.Args == nil {
		how.Args = []string{executor.InputMark}
	}
	w, err := executor.NewWorkspace(how, filepath.Join(c.TempDir(), "scratch"))
	c.check(err)
	j := NewJudge(p, w)
	c.Cleanup(w.Remove)
	c.Cleanup(j.Close)
	return j
}

func (c *court) try(j *Judge, input string) (*Crash, *Outcome) {
	c.Helper()
	crash, outcome, err := j.Try([]byte(input), patience)
	c.check(err)
	return crash, outcome
}
