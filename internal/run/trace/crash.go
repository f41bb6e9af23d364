package trace

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/run/peer"
	"github.com/sieverw/sieverw/trampolines"
)

// Crash is a confirmed crash.
type Crash struct {
	Kind     string     `json:"kind"`              // such as "SIGSEGV", "stack-overflow", "panic", "exit-42" or "double-free"
	Signal   int        `json:"signal"`            // 0 for a crash by exit status
	Handled  bool       `json:"handled,omitempty"` // the program's own handler turned it into an exit
	Address  cfg.Addr   `json:"address,omitempty"`
	Heap     *HeapError `json:"heap,omitempty"`
	Stack    []Frame    `json:"stack"`
	Message  string     `json:"message,omitempty"`  // the program's last words
	Location string     `json:"location,omitempty"` // in the source, if the program told
	Refused  []string   `json:"refused,omitempty"`  // what containment refused the run, the latest last
	ID       string     `json:"cause"`              // what Cause returns

	// Instruction is the one that faulted, or else the program's call that led to the end.
	Instruction string    `json:"instruction,omitempty"`
	Access      Access    `json:"access,omitempty"`
	FeedsJump   bool      `json:"feeds_jump,omitempty"` // what it was to read decides where a call goes
	Registers   Registers `json:"registers,omitempty"`  // only of a fault that the processor has raised there

	CalledFrom *Frame `json:"called_from,omitempty"` // the check that failed, if the first culprit is only its helper

	// CalledDirectly says that --call has led into the program, so real input may not be able to cause this.
	CalledDirectly bool `json:"called_directly,omitempty"`

	Said         *peer.Conversation `json:"-"` // nil without a socket
	Build        Build              `json:"-"` // the one that crashed
	IgnoresStdin bool               `json:"-"`
}

// CauseField names the field that holds Cause in the name of a saved crash. Version 1 of the grouping wrote "cause".
const CauseField = "group"

// Cause is the same for two crashes of one bug, and differs for two bugs, as far as one run can tell.
func (c *Crash) Cause() string { return c.ID }

// Distinguish sharpens the cause of a crash that has no stack, by where the rewritten program crashed on the same input.
// All such crashes of a kind would otherwise be one.
func (c *Crash) Distinguish(run *abi.Run) {
	if len(c.Stack) > 0 || c.Location != "" || run.Status != abi.StatusCrashed && run.Handled == 0 {
		return
	}
	places := slices.DeleteFunc(slices.Clone(run.Places[:]), func(place uint64) bool { return place>>abi.PlaceShift == 0 })
	if c.Signal != int(unix.SIGABRT) { // which may come by way of helpers; otherwise, more would only add stale words
		places = places[:min(len(places), 1)]
	}
	c.ID = digest(c.ID, places)
}

// StackOverflow is the Kind of a crash that ran out of stack.
const StackOverflow = "stack-overflow"

// describe makes a crash of a run that was one.
func (j *Judge) describe(o *Outcome, seen evidence) *Crash {
	c := &Crash{Refused: o.Refused, IgnoresStdin: seen.ignoredStdin}
	s := scene{Crash: c, frames: seen.exit, said: seen.said, program: j.program.Modules[0].Image}
	signal := o.Signal
	if f := seen.fault; f != nil {
		signal, s.frames = f.signal, f.stack
		c.Handled, c.Address = f.handled, cfg.Addr(f.address)
	}
	switch {
	case seen.fault != nil && seen.fault.overflow:
		c.Kind, c.Signal = StackOverflow, int(signal)
	case isFault(signal):
		c.Kind, c.Signal = unix.SignalName(signal), int(signal)
	default:
		c.Kind = fmt.Sprintf("exit-%d", o.Exit)
	}
	if s.isDeliberate() {
		c.Message = o.LastWords()
		j.readSanitizerReport(&s, o.Stderr)
		s.readPanic(o.Stderr, seen.panicked)
	}
	c.Stack = shown(s.frames)
	if signal == unix.SIGILL {
		j.readHeapReport(c, o.Stderr)
	}
	c.ID = s.cause()
	s.explain(seen.fault)
	return c
}

var systemLibraries = []string{"libc.so", "libm.so", "ld-", "libstdc++", "libc++", "libgcc_s", "libpthread"}

func isSystem(f Frame) bool {
	return f.Module == "" || f.Module == trampolines.HeapLibraryName || f.Module == trampolines.CallLibraryName ||
		slices.ContainsFunc(systemLibraries, func(prefix string) bool { return strings.HasPrefix(f.Module, prefix) })
}

// Culprits returns the stack from its first frame outside the system's libraries.
func (c *Crash) Culprits() []Frame {
	return c.Stack[max(slices.IndexFunc(c.Stack, func(f Frame) bool { return !isSystem(f) }), 0):]
}

// Title says what happened and where, in a line.
func (c *Crash) Title() string {
	title := c.Kind
	if c.Location != "" {
		title += " at " + c.Location
	} else if frames := c.Culprits(); len(frames) > 0 {
		title += " at " + frames[0].String()
	}
	if c.CalledFrom != nil {
		title += ", called from " + c.CalledFrom.String()
	}
	if c.Handled {
		title += " (the program's own handler then exits)"
	}
	if c.CalledDirectly {
		title += " (in a direct call; it may not be reachable from real input)"
	}
	if len(c.Refused) > 0 {
		title += ", after containment refused it " + c.Refused[len(c.Refused)-1]
	}
	return title
}
