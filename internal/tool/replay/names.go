package replay

import (
	"github.com/sieverw/sieverw/internal/run/trace"
)

// name gives a crash's frames the names that the debug files have. Its cause stays the same with them and without.
func (s *Session) name(crash *trace.Crash) {
	stacks := [][]trace.Frame{crash.Stack}
	if crash.Heap != nil {
		stacks = append(stacks, crash.Heap.Allocated, crash.Heap.Freed)
	}
	for _, stack := range stacks {
		for i := range stack {
			s.nameFrame(&stack[i])
		}
	}
	if crash.CalledFrom != nil {
		s.nameFrame(crash.CalledFrom)
	}
}

func (s *Session) nameFrame(f *trace.Frame) {
	if name := s.debugNames[f.Module][f.Function]; name != "" {
		f.Function = name
	}
}
