package executor

import (
	"fmt"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/run/sandbox"
)

var reasons = map[uint32]string{
	abi.ReasonThread:    "the program starts a thread",
	abi.ReasonProcess:   "the program starts or signals another process",
	abi.ReasonFiles:     "the program changes a file that a constructor opened, or uses one that only the real kernel can serve",
	abi.ReasonInput:     "the program reads its input in an unusual way",
	abi.ReasonMemory:    "the program's memory cannot be restored",
	abi.ReasonLibrary:   "the program loads a second instance of a rewritten library",
	abi.ReasonDaemon:    "the program forks again and again, and each parent only exits",
	abi.ReasonNoProc:    "/proc is not mounted",
	abi.ReasonKernel:    "the kernel is older than 5.11, or refuses Syscall User Dispatch",
	abi.ReasonStream:    "the program reads a real pipe, socket or device, or a folder that a constructor opened",
	abi.ReasonSharedMap: "the program has shared memory",
	abi.ReasonLimit:     "the program uses more files or memory than the snapshot keeps track of",
	abi.ReasonProc:      "the program looks at its own memory or state in /proc",
}

// waysAround says, by system call, how a program may be kept from making it.
var waysAround = map[string]string{
	"fork":                    inOneProcess,
	"vfork":                   inOneProcess,
	"clone":                   inOneProcess,
	"clone3":                  inOneProcess,
	"execve":                  theOtherProgram,
	"execveat":                theOtherProgram,
	"seccomp":                 noSandbox,
	"unshare":                 noSandbox,
	"landlock_create_ruleset": noSandbox,
}

const (
	inOneProcess    = "if it has an option to stay in the foreground or to start no helper, give that"
	theOtherProgram = "if another program does the work, rewrite and fuzz that one"
	noSandbox       = "if it has an option that turns its own sandbox off, give that"
)

// Explain says why the snapshot could not take a run, and what may be done about it.
func Explain(run *abi.Run) string {
	reason, isKnown := reasons[run.Code]
	call := sandbox.CallName(uint64(run.Detail))
	switch {
	case run.Code == abi.ReasonHandler:
		return fmt.Sprintf("the program handles %s itself", SignalName(int(run.Detail)))
	case run.Code == abi.ReasonDied:
		return "the snapshot process " + describeDeath(run.Detail)
	case !isKnown:
		reason = fmt.Sprintf("the program calls %s in a way that cannot be undone", call)
	case run.Detail == 0 && run.Code != abi.ReasonStream: // then 0 is no call, and not read
		return reason
	default:
		reason += " (" + call + ")"
	}
	if way, ok := waysAround[call]; ok && run.Code != abi.ReasonThread {
		return reason + "; " + way
	}
	return reason
}

// describeDeath continues "the snapshot process …".
func describeDeath(waitStatus uint32) string {
	status := syscall.WaitStatus(waitStatus)
	switch {
	case status.Signal() == syscall.SIGKILL:
		return "was killed (SIGKILL), as one is that stops answering or takes the machine's memory"
	case status.Signaled():
		return "died of " + describeStatus(status)
	}
	return "ended with " + describeStatus(status)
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
