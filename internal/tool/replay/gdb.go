package replay

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sieverw/sieverw/internal/base/text"
	"github.com/sieverw/sieverw/internal/run/executor"
	"github.com/sieverw/sieverw/internal/run/trace"
)

// Debug runs an input under gdb, on this terminal and outside the sandbox. result is the input's.
func (s *Session) Debug(input []byte, result *Result) error {
	makes, err := s.MakesCommand(input)
	if makes {
		return errors.New("the program runs a command that this input makes, and gdb would run that outside containment; leave out --gdb")
	}
	if err != nil {
		return err
	}
	build, err := s.Judge.Original()
	if err != nil {
		return err
	}
	if result.Crash != nil {
		build = result.Crash.Build
	}
	w := s.Executor.Workspace
	words, variables := w.WordsOf(input)
	if len(w.Channel.Calls) > 0 {
		variables = append(variables, executor.InputVariable+"="+w.Input)
	}
	start := "run " + text.Command(words...)
	switch {
	case w.Pipe:
		start += " < <(cat " + text.Quote(w.Input) + ")"
	case w.UsesStdin:
		start += " < " + text.Quote(w.Input)
	}
	args := []string{"-q"}
	if settings := append(build.Env(w.Settings()), variables...); len(settings) > 0 { // gdb and its shell must not get them
		args = append(args, "-ex", "set exec-wrapper env "+text.Command(settings...))
	}
	gdb := exec.Command("gdb", slices.Concat(args, []string{"-ex", strings.TrimSpace(start)}, backtrace(result.Crash), []string{build.Path})...)
	if gdb.Err != nil {
		return fmt.Errorf("%w; install the package gdb", gdb.Err)
	}
	if w.Pipe { // gdb starts the program by $SHELL, and not every shell can make that pipe
		gdb.Env = append(os.Environ(), "SHELL=/bin/bash")
	}
	gdb.Dir = w.Process(build.Path).Dir
	gdb.Stdin, gdb.Stdout, gdb.Stderr = os.Stdin, os.Stdout, os.Stderr
	// Outside the sandbox no file can stand in for another.
	bare, err := w.Uncontained()
	if err != nil {
		return err
	}
	defer bare.Hold()()
	if err := bare.Reset(input); err != nil {
		return err
	}
	if result.Conversation != nil {
		messages := filepath.Join(s.scratch, "messages")
		if err := os.WriteFile(messages, input, 0o600); err != nil {
			return err
		}
		stop, err := startTalker(w, result.Conversation, messages, gdb.Dir)
		if err != nil {
			return err
		}
		defer stop()
	}
	return gdb.Run()
}

// backtrace returns the arguments that have gdb show one. A heap error stops in rewritten code, which only the judge can unwind.
func backtrace(crash *trace.Crash) (args []string) {
	const shown = 16
	if crash == nil || crash.Heap == nil || len(crash.Stack) == 0 {
		return []string{"-ex", fmt.Sprint("backtrace ", shown)}
	}
	lines := []string{"This is the stack at the original's addresses. gdb's own is wrong in rewritten code."}
	for i, frame := range crash.Stack[:min(len(crash.Stack), shown)] {
		lines = append(lines, fmt.Sprintf("#%-2d %s", i, text.Safe(frame.String())))
	}
	for _, line := range lines {
		args = append(args, "-ex", "echo "+strings.ReplaceAll(line, `\`, `\\`)+`\n`)
	}
	return args
}
