package finding

import (
	"fmt"

	"github.com/sieverw/sieverw/fuzzer/internal/runner"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/run/executor"
	"github.com/sieverw/sieverw/internal/run/trace"
)

// end is how a run ended, in words that continue "the program …".
type end string

const timesOut, outgrows end = "does not end", "uses more memory than the limit"

func exits(status int) end { return end(fmt.Sprintf("exits with status %d", status)) }
func dies(signal int) end  { return end("dies of " + executor.SignalName(signal)) }

func endOf(r *runner.Result) end {
	switch r.Status {
	case abi.StatusExited:
		return exits(int(r.Code))
	case abi.StatusCrashed:
		return dies(int(r.Code))
	case abi.StatusTripped:
		return "trips"
	}
	return timesOut
}

func endOfJudge(e trace.Ending) end {
	switch {
	case e.TimedOut:
		return timesOut
	case e.OutOfMemory:
		return outgrows
	case e.Signal != 0:
		return dies(int(e.Signal))
	}
	return exits(e.Exit)
}
