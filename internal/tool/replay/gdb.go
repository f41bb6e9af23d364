package replay

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"github.com/sieverw/sieverw/internal/base/text"
	"github.com/sieverw/sieverw/internal/run/trace"
)

// Debug runs an input under gdb, on this terminal and outside the sandbox. crash is the input's, or nil.
func (s *Session) Debug(input []byte, crash *trace.Crash) error {
	w := s.Executor.Workspace
	build := cmp.Or(s.Judge.Original(), s.Program.Modules[0].File)
	if crash != nil && crash.Heap != nil {
		build = s.Program.Modules[0].File
	}
	start := "run " + text.Command(w.ArgsFor(w.Input)...)
	if w.UsesStdin {
		start += " < " + text.Quote(w.Input)
	}
	gdb := exec.Command("gdb", "-q", "-ex", strings.TrimSpace(start), "-ex", "backtrace 16", build)
	if gdb.Err != nil {
		return fmt.Errorf("%w; install the package gdb", gdb.Err)
	}
	gdb.Dir = w.Process(build).Dir
	gdb.Stdin, gdb.Stdout, gdb.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := w.Reset(input); err != nil {
		return err
	}
	return gdb.Run()
}
