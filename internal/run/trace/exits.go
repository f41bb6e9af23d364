package trace

import (
	"slices"

	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/internal/run/executor"
)

// CrashExits are the exit statuses that count as crashes in one campaign. Goroutines may share them.
type CrashExits struct {
	named []int // by the user
}

// CrashExitsOf returns the statuses that are crashes of a program.
func CrashExitsOf(_ *program.Program, how executor.Invocation) CrashExits {
	return CrashExits{named: how.CrashExits}
}

// Has reports whether a run that exits with status has crashed.
func (e CrashExits) Has(status int) bool { return slices.Contains(e.named, status) }
