package trace

import (
	"bytes"
	"slices"
	"strings"

	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/binary/image"
	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/internal/run/executor"
)

// rustPanicStatus is what a Rust program exits with when its main thread panics.
const rustPanicStatus = 101

// Free Pascal's handler returns into its runtime, which exits with a run-time error.
var (
	// These are a division by zero, the faults of floating point, a bus error and a bad access.
	pascalFaults = []int{200, 205, 206, 207, 214, 216}
	// With SysUtils, a fault becomes an exception. This is the status for any that is not caught.
	pascalException = 217
)

// CrashExits are the exit statuses that count as crashes in one campaign. Goroutines may share them.
// A sanitizer needs none, as it is told to abort.
type CrashExits struct {
	statuses []int
	pascal   bool
}

// CrashExitsOf returns the statuses that are crashes of a program.
func CrashExitsOf(p *program.Program, how executor.Invocation) CrashExits {
	im := p.Modules[0].Image
	e := CrashExits{statuses: slices.Clone(how.CrashExits), pascal: isFreePascal(im)}
	if isRust(im) {
		e.statuses = append(e.statuses, rustPanicStatus)
	}
	if e.pascal {
		e.statuses = append(e.statuses, pascalFaults...)
	}
	return e
}

// Has reports whether a run that exits with status has crashed.
func (e CrashExits) Has(status int) bool { return slices.Contains(e.statuses, status) }

// mayFollowFault reports whether status is one by which the language's runtime tells of a fault.
func (e CrashExits) mayFollowFault(status int) bool {
	return e.pascal && (status == pascalException || slices.Contains(pascalFaults, status))
}

func isRust(im *image.Image) bool {
	return bytes.Contains(im.Data, []byte("RUST_BACKTRACE")) && bytes.Contains(im.Data, []byte("panicked")) ||
		slices.ContainsFunc(im.Needed, func(name string) bool { return strings.HasPrefix(name, "libstd-") })
}

func isFreePascal(im *image.Image) bool {
	return bytes.Contains(im.Data, []byte("FPC ")) && bytes.Contains(im.Data, []byte("Runtime error "))
}

// MayBeIn reports whether a run of a rewritten program may be a crash.
func (c CrashExits) MayBeIn(run *abi.Run) bool {
	return run.Status == abi.StatusCrashed || run.Handled != 0 || run.Status == abi.StatusExited && c.Has(int(run.Code))
}
