package kernel

import (
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/sieverw/sieverw/internal/run/executor"
)

var signalMoves = []move{
	{6, (*generator).setAction},
	{6, (*generator).setMask},
	{2, (*generator).setSignalStack},
	{3, (*generator).raise},
	{3, (*generator).sleep},
	{1, (*generator).setAlarm},
	{3, (*generator).askSystem},
}

const (
	maskSize   = wordSize
	actionSize = 4 * wordSize
	stackSize  = 3 * wordSize
	nameSize   = 390 // of what uname writes
	lastSignal = 64
)

// signal returns one that does not stop a process. The runtime has its own uses for SIGSYS and the last three.
func (g *generator) signal() operand {
	if g.mistakenly() {
		return pick(g, number(0), number(lastSignal+1), signalOperand(unix.SIGKILL))
	}
	return signalOperand(pick(g, unix.SIGUSR1, unix.SIGUSR1, unix.SIGUSR1, unix.SIGCHLD, unix.SIGCHLD, unix.SIGALRM,
		unix.SIGSEGV, unix.SIGBUS, unix.SIGABRT, unix.SIGPIPE, unix.SIGWINCH, unix.SIGSYS, lastSignal-2, lastSignal-1, lastSignal))
}

// sentSignal is harmless in most preludes, which have to live until they touch the input.
func (g *generator) sentSignal() operand {
	if g.early && !g.wild {
		return signalOperand(pick(g, unix.SIGCHLD, unix.SIGWINCH))
	}
	return g.signal()
}

func signalOperand(s syscall.Signal) operand { return named(executor.SignalName(int(s)), int64(s)) }

func (g *generator) mask() operand {
	if g.oneIn(4) {
		return g.numberOf(0, -1)
	}
	s := g.signal()
	return named("mask of "+s.String(), 1<<((s.value-1)&(lastSignal-1)))
}

// exchange returns the arguments for a new value and for the old one. Either may be missing, or a bad pointer.
func (g *generator) exchange(value operand, size int64) (next, old operand) {
	next, old = value, g.pointer(size)
	if g.oneIn(4) {
		next = number(0)
	}
	if g.mistakenly() {
		next = number(wordSize)
	}
	if g.oneIn(3) {
		old = number(0)
	}
	return next, old
}

func (g *generator) sizeOfMask() operand {
	if g.oneIn(50) {
		return number(maskSize / 2)
	}
	return number(maskSize)
}

func actionOf(what, flags, mask operand) operand {
	const withInfo, withRestorer = 4, 0x04000000
	return structure(what, flags.or(named("SA_SIGINFO|SA_RESTORER", withInfo|withRestorer)), restorer, mask)
}

func (g *generator) setAction() {
	const onStack, restart, resetHandler, unknown = 0x08000000, 0x10000000, 0x80000000, 0x400
	what := pick(g, named("SIG_DFL", 0), named("SIG_IGN", 1), named("SIG_IGN", 1), handler)
	flags := pick(g, number(0), named("SA_ONSTACK", onStack), named("SA_RESTART", restart),
		named("SA_RESETHAND", resetHandler), named("SA_UNSUPPORTED", unknown))
	next, old := g.exchange(actionOf(what, flags, g.mask()), actionSize)
	g.add(call("sigaction", unix.SYS_RT_SIGACTION, g.signal(), next, old, g.sizeOfMask()).writing(outStructure, 2))
}

func (g *generator) setMask() {
	how := pick(g, named("SIG_BLOCK", unix.SIG_BLOCK), named("SIG_UNBLOCK", unix.SIG_UNBLOCK),
		named("SIG_SETMASK", unix.SIG_SETMASK))
	if g.mistakenly() {
		how = number(7)
	}
	next, old := g.exchange(structure(g.mask()), maskSize)
	g.add(call("sigprocmask", unix.SYS_RT_SIGPROCMASK, how, next, old, g.sizeOfMask()).writing(outStructure, 2))
}

func (g *generator) setSignalStack() {
	const disable, size, tooSmall = 2, 16 * page, 100
	flags := pick(g, number(0), number(0), number(0), named("SS_DISABLE", disable), number(77))
	next, old := g.exchange(structure(signalStack, flags, g.numberOf(size, size, size, tooSmall)), stackSize)
	g.add(call("sigaltstack", unix.SYS_SIGALTSTACK, next, old).writing(outStructure, 1))
}

func (g *generator) raise() {
	s := g.sentSignal()
	g.add(pick(g,
		act("raise", actRaise, s),
		call("kill", unix.SYS_KILL, processID, s),
		call("tkill", unix.SYS_TKILL, processID, s),
		call("tgkill", unix.SYS_TGKILL, processID, processID, s)))
}

func (g *generator) sleep() {
	time, clock := g.shortTime(), g.clock()
	if g.mistakenly() {
		time = number(0)
	}
	flags := pick(g, number(0), number(0), named("TIMER_ABSTIME", unix.TIMER_ABSTIME))
	g.add(pick(g,
		call("nanosleep", unix.SYS_NANOSLEEP, time, number(0)),
		call("clock_nanosleep", unix.SYS_CLOCK_NANOSLEEP, clock, flags, time, number(0))))
}

// setAlarm sets one that no run lives to see. To wait for one takes a second, so only the fixed sessions do.
func (g *generator) setAlarm() {
	g.add(call("alarm", unix.SYS_ALARM, g.numberOf(0, farOff, farOff)))
}

// askSystem makes a call whose answer changes, or is not the kernel's on purpose. It can still meet a bad pointer.
func (g *generator) askSystem() {
	const usageSize, randomSize = 144, wordSize
	clock := g.numberOf(unix.CLOCK_REALTIME, unix.CLOCK_MONOTONIC, 99)
	random := pick(g, g.buffer(randomSize), number(wordSize))
	g.add(pick(g,
		call("clock_gettime", unix.SYS_CLOCK_GETTIME, clock, g.pointer(timeSize)).writing(outChanging, 1),
		call("uname", unix.SYS_UNAME, g.pointer(nameSize)).writing(outStructure, 0),
		call("getrusage", unix.SYS_GETRUSAGE, number(unix.RUSAGE_SELF), g.pointer(usageSize)).writing(outChanging, 1),
		call("getrandom", unix.SYS_GETRANDOM, random, number(randomSize), number(0)).writing(outChanging, 0)))
}
