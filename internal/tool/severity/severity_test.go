package severity

import (
	"testing"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/run/control"
	"github.com/sieverw/sieverw/internal/run/trace"
)

func TestRanks(t *testing.T) {
	fault := func(access trace.Access, address uint64) *trace.Crash {
		return &trace.Crash{Kind: "SIGSEGV", Access: access, Address: cfg.Addr(address)}
	}
	abort := func(message string) *trace.Crash { return &trace.Crash{Kind: "SIGABRT", Message: message} }
	for name, c := range map[string]struct {
		Evidence
		want Rank
	}{
		"a null read":                 {Evidence{Crash: fault(trace.Read, 8)}, Low},
		"a null write":                {Evidence{Crash: fault(trace.Write, 8)}, Low},
		"a write that is steered":     {Evidence{Crash: fault(trace.Write, 0), Steered: true}, High},
		"a read that is steered":      {Evidence{Crash: fault(trace.Read, 0), Steered: true}, Medium},
		"a null call":                 {Evidence{Crash: fault(trace.Jump, 0)}, Medium},
		"a null call that is steered": {Evidence{Crash: fault(trace.Jump, 0), Steered: true}, High},
		"a write off a page":          {Evidence{Crash: fault(trace.Write, 0x7000_0000)}, High},
		"a null read in printf":       {Evidence{Crash: fault(trace.Read, 1), Risk: control.ControlledFormat}, High},
		"an assertion":                {Evidence{Crash: abort("a.c:1: f: Assertion `free' failed.")}, Low},
		"a canary":                    {Evidence{Crash: abort("*** stack smashing detected ***: terminated")}, High},
		"a fortified copy":            {Evidence{Crash: abort("*** buffer overflow detected ***: terminated")}, Medium},
		"a spoilt heap":               {Evidence{Crash: abort("malloc(): corrupted top size")}, High},
		"endless recursion":           {Evidence{Crash: &trace.Crash{Kind: trace.StackOverflow, Access: trace.Write, Address: 1 << 40}}, Low},
		"a fault with no tracer":      {Evidence{Crash: &trace.Crash{Kind: "SIGSEGV"}}, Medium},
		"a heap read":                 {Evidence{Crash: &trace.Crash{Kind: "heap-buffer-overflow", Access: trace.Read, Heap: &trace.HeapError{}}}, Medium},
	} {
		if got, reason := Of(c.Evidence); got != c.want || reason == "" {
			t.Errorf("%s is %s, as %s; want %s", name, got, reason, c.want)
		}
	}
}
