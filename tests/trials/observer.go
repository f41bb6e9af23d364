package trials

import (
	"os"
	"slices"
	"time"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/internal/run/executor"
	"github.com/sieverw/sieverw/internal/run/sandbox"
	"github.com/sieverw/sieverw/internal/tool/replay"
)

// Observer tells which functions files enter.
type Observer struct {
	*replay.Session
	coverage *program.CoverageMap
}

// Observe starts a rewritten program. The caller closes the observer.
func Observe(rewritten string, args []string) (*Observer, error) {
	const timeout, memory = 5 * time.Second, 2 << 30
	p, err := program.Open(rewritten)
	if err != nil {
		return nil, err
	}
	how := executor.Invocation{Name: p.Modules[0].Path, Args: args, Policy: sandbox.Policy{Memory: memory}}
	session, err := replay.Start(p, how, nil, timeout)
	return &Observer{session, p.NewCoverageMap()}, err
}

// Entered returns the functions that a file's run enters, as targets are named, and whether the run ends with success.
func (o *Observer) Entered(path string) (functions map[string]bool, succeeds bool, err error) {
	input, err := os.ReadFile(path)
	if err != nil {
		return nil, false, err
	}
	seen, err := o.Observe(input, false)
	if err != nil {
		return nil, false, err
	}
	functions, covered := map[string]bool{}, map[cfg.Node]bool{}
	for hit := range slices.Concat(o.Executor.StartUp, seen.Trace).Hits() {
		o.coverage.Visit(hit.Counter(), func(n cfg.Node) bool {
			fresh := !covered[n]
			covered[n] = true
			if m, id := o.Program.Locate(n); fresh {
				functions[m.Qualify(m.Funcs[m.Blocks[id].Func].Addr.String())] = true
			}
			return fresh
		})
	}
	return functions, seen.Status == abi.StatusExited && seen.Code == 0, nil
}
