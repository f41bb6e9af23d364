package control

import "github.com/sieverw/sieverw/internal/binary/callee"

// Risk says how much control of a call an input has. The higher is the worse.
type Risk int

// The risks.
const (
	NoControl Risk = iota
	SomeControl
	UnboundedCopy
	ControlledSize
	ControlledFormat
	ControlledCommand
)

func (r Risk) String() string {
	return [...]string{"", "other", "copy", "size", "format", "command"}[r]
}

// CommandWarning goes with every input that has made a command.
const CommandWarning = `the program runs a command that this input makes; run it only with "sieverw replay", which contains it`

// RiskOf returns the highest that some arguments of a call of an import have.
func RiskOf(name string, controlled []Argument) Risk {
	risk := NoControl
	for _, a := range controlled {
		switch {
		case a.Role == callee.Command || a.Role == callee.Words:
			risk = max(risk, ControlledCommand)
		case a.Role == callee.Format:
			risk = max(risk, ControlledFormat)
		case a.Role == callee.Size:
			risk = max(risk, ControlledSize)
		case a.Role == callee.Source && callee.IsUnbounded(name):
			risk = max(risk, UnboundedCopy)
		default:
			risk = max(risk, SomeControl)
		}
	}
	return risk
}
