package trace

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/internal/run/executor"
	"github.com/sieverw/sieverw/trampolines"
)

// Crash is a confirmed crash.
type Crash struct {
	Kind    string     `json:"kind"` // such as "SIGSEGV", "stack-overflow" or "heap-buffer-overflow"
	Signal  int        `json:"signal"`
	Handled bool       `json:"handled,omitempty"` // the program's own handler turned it into an exit
	Address cfg.Addr   `json:"address,omitempty"`
	Heap    *HeapError `json:"heap,omitempty"`
	Stack   []Frame    `json:"stack"`
	Message string     `json:"message,omitempty"` // the program's last words
	Refused []string   `json:"refused,omitempty"` // what containment refused the run
}

// Judge decides whether inputs crash a program. It asks the original if that is still there.
type Judge struct {
	Tracer
	program   *program.Program
	workspace *executor.Workspace
	original  string
	looked    bool
}

// NewJudge returns a judge that runs the program in w.
func NewJudge(p *program.Program, w *executor.Workspace) *Judge {
	return &Judge{program: p, workspace: w}
}

// Original returns the original program's path, or "".
func (j *Judge) Original() string {
	if !j.looked {
		j.original, _ = j.program.Original()
		j.looked = true
	}
	return j.original
}

// Try runs an input. The crash is nil if there was none.
func (j *Judge) Try(input []byte, timeout time.Duration) (*Crash, *Outcome, error) {
	rewritten := j.program.Modules[0].File
	if j.program.HeapChecks() {
		crash, outcome, err := j.TryFile(rewritten, input, timeout)
		if err != nil || crash == nil || crash.Heap != nil || j.Original() == "" {
			return crash, outcome, err
		}
	}
	return j.TryFile(cmp.Or(j.Original(), rewritten), input, timeout)
}

// Glance runs an input only to learn how it ends.
func (j *Judge) Glance(input []byte, timeout time.Duration) (Ending, error) {
	crash, outcome, err := j.Try(input, timeout)
	if err != nil {
		return Ending{}, err
	}
	outcome.Suspect = crash != nil
	return outcome.Ending, nil
}

// Close frees what the judge holds.
func (j *Judge) Close() { j.files = nil }

// TryFile runs an input on any build of the program.
func (j *Judge) TryFile(path string, input []byte, timeout time.Duration) (*Crash, *Outcome, error) {
	o, err := j.Run(path, j.workspace, input, timeout)
	if err != nil || !isFault(o.Signal) {
		return nil, o, err
	}
	c := &Crash{Kind: unix.SignalName(o.Signal), Signal: int(o.Signal), Handled: o.Handled, Address: cfg.Addr(o.Address), Stack: o.Stack}
	if o.Overflow {
		c.Kind = "stack-overflow"
	}
	if o.Signal == unix.SIGABRT {
		c.Message = o.LastWords()
	}
	if o.Signal == unix.SIGILL {
		j.readHeapReport(c, o.Stderr)
	}
	return c, o, nil
}

func isSystem(f Frame) bool {
	return f.Module == "" || f.Module == trampolines.HeapLibraryName ||
		slices.ContainsFunc([]string{"libc.so", "libm.so", "ld-", "libstdc++", "libgcc_s", "libpthread"}, func(prefix string) bool {
			return strings.HasPrefix(f.Module, prefix)
		})
}

// Culprits returns the stack from its first frame outside the system's libraries.
func (c *Crash) Culprits() []Frame {
	return c.Stack[max(slices.IndexFunc(c.Stack, func(f Frame) bool { return !isSystem(f) }), 0):]
}

// abortFrames is how many frames of a static program may be those of abort and what called it in the C library.
const abortFrames = 6

// CauseField names the field that holds Cause in the name of a saved crash.
const CauseField = "cause"

// Cause is the same for two crashes of one bug, and differs for two bugs, as far as a stack can tell.
func (c *Crash) Cause() string {
	frames := c.Culprits()
	var parts []string
	switch {
	case c.Kind == "stack-overflow": // where the stack ends is chance; the functions that recur are the cause
		count := map[string]int{}
		for _, f := range frames {
			if count[f.Module+f.Function]++; count[f.Module+f.Function] == 4 {
				parts = append(parts, f.Module+f.Function)
			}
		}
		slices.Sort(parts)
	case c.Signal == int(unix.SIGABRT):
		depth := 2 // the place of an abort is often one helper for every error
		if len(frames) == len(c.Stack) {
			depth += abortFrames
		}
		for _, f := range frames[:min(len(frames), depth)] {
			parts = append(parts, f.Module+f.Addr.String())
		}
	case len(frames) > 0 && frames[0].Module != "":
		parts = []string{frames[0].Module + frames[0].Addr.String()}
		if len(frames) > 1 && frames[1].Module != "" {
			parts = append(parts, frames[1].Module+frames[1].Function)
		}
	}
	sum := fnv.New32a()
	fmt.Fprint(sum, c.Kind, parts)
	return fmt.Sprintf("%08x", sum.Sum32())
}

// Title says what happened and where, in a line.
func (c *Crash) Title() string {
	title := c.Kind
	if frames := c.Culprits(); len(frames) > 0 {
		title += " at " + frames[0].String()
	}
	if c.Handled {
		title += " (the program's own handler then exits)"
	}
	return title
}

// TryOld runs an input on an old build of the program, or with an old build of a library loaded in place of the new.
func (j *Judge) TryOld(path string, input []byte, timeout time.Duration) (*Crash, error) {
	if f := j.open(path); f != nil && !f.image.IsProgram() {
		j.preload, path = path, cmp.Or(j.Original(), j.program.Modules[0].File)
		defer func() { j.preload = "" }()
	}
	crash, _, err := j.TryFile(path, input, timeout)
	return crash, err
}
