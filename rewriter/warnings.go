package rewriter

import "github.com/sieverw/sieverw/internal/binary/selfpatch"

// findWarnings lists how the copy of a file may not behave as the original does. They are stored in the copy.
func (j *job) findWarnings() []string {
	warnings := selfpatch.Warnings(j.Module, j.Image)
	if j.options.HeapChecks && j.file == j.set.program {
		warnings = append(warnings, heapWarnings(j.set)...)
	}
	return warnings
}
