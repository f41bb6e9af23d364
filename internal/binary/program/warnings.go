package program

import "github.com/sieverw/sieverw/internal/binary/selfpatch"

// Warnings repeats what the rewrite said of how the copies may not behave as the originals do.
func (p *Program) Warnings() []string {
	var warnings []string
	for _, m := range p.Modules {
		warnings = append(warnings, m.Warnings...)
		if m.Version == 1 { // that format keeps none
			warnings = append(warnings, selfpatch.Warnings(&m.Module.Module, m.Image)...)
		}
	}
	return warnings
}
