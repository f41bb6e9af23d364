package executor

import (
	"fmt"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/sieverw/sieverw/internal/abi"
)

var reasons = map[uint32]string{
	abi.ReasonThread:    "the program starts a thread",
	abi.ReasonProcess:   "the program starts or signals another process",
	abi.ReasonFiles:     "the program writes files that it made before reading its input",
	abi.ReasonInput:     "the program changes its input file, or reads it in an unusual way",
	abi.ReasonMemory:    "the program's memory cannot be restored",
	abi.ReasonLibrary:   "the program loads a rewritten library after reading its input",
	abi.ReasonNoProc:    "/proc is not mounted",
	abi.ReasonKernel:    "the kernel is older than 5.11, or refuses Syscall User Dispatch",
	abi.ReasonStream:    "the program reads a pipe, a socket or a folder that it opened before its input",
	abi.ReasonSharedMap: "the program has shared memory",
	abi.ReasonLimit:     "the program uses more files or memory than the snapshot keeps track of",
	abi.ReasonProc:      "the program looks at its own descriptors or memory in /proc",
}

// Explain says why the snapshot could not take a run.
func Explain(run *abi.Run) string {
	if run.Code == abi.ReasonHandler {
		return fmt.Sprintf("the program handles %s itself", SignalName(int(run.Detail)))
	}
	if reason, ok := reasons[run.Code]; ok {
		return reason
	}
	return fmt.Sprintf("the program makes system call %d, which cannot be undone", run.Detail)
}

// SignalName gives "SIGSEGV" and the like.
func SignalName(number int) string {
	if name := unix.SignalName(syscall.Signal(number)); name != "" {
		return name
	}
	return fmt.Sprintf("signal %d", number)
}

func describeStatus(status syscall.WaitStatus) string {
	if status.Signaled() {
		return SignalName(int(status.Signal()))
	}
	return fmt.Sprintf("exit status %d", status.ExitStatus())
}
