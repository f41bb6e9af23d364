package kernel

import "golang.org/x/sys/unix"

var pendingMoves = []move{
	{3, (*generator).blockAll},
	{5, (*generator).queueSignal},
	{4, (*generator).takeSignal},
	{3, (*generator).askPending},
	{2, (*generator).suspend},
}

const infoSize = 128

func (g *generator) blockAll() {
	how := named("SIG_BLOCK", unix.SIG_BLOCK)
	g.add(call("sigprocmask", unix.SYS_RT_SIGPROCMASK, how, structure(number(-1)), number(0), number(maskSize)))
}

// queueSignal sends one with a value. The kernel reads no more than these six words of a siginfo_t.
func (g *generator) queueSignal() {
	const byQueue, byKill, byThreadKill = 0xffffffff, 0, 0xfffffffa
	code, value := g.numberOf(byQueue, byQueue, byQueue, byKill, byThreadKill), number(g.random.Int64N(100))
	info := structure(number(0), code, processID, value, number(0), number(0))
	if g.mistakenly() {
		info = number(wordSize)
	}
	signal := g.sentSignal()
	if signal.value == int64(unix.SIGSEGV) || signal.value == int64(unix.SIGBUS) {
		signal = signalOperand(unix.SIGUSR1) // the fields of their siginfo_t mean other things
	}
	g.add(pick(g,
		call("sigqueueinfo", unix.SYS_RT_SIGQUEUEINFO, processID, signal, info),
		call("tgsigqueueinfo", unix.SYS_RT_TGSIGQUEUEINFO, processID, processID, signal, info)))
}

// takeSignal keeps the mask and the timeout in one structure, since a step has only one.
func takeSignal(mask, info operand, nanos int64) step {
	both := structure(mask, number(0), number(nanos))
	return call("sigtimedwait", unix.SYS_RT_SIGTIMEDWAIT, both, info, both.plus(wordSize), number(maskSize)).
		writing(outSignal, 1)
}

func (g *generator) takeSignal() {
	g.add(takeSignal(pick(g, number(-1), g.mask()), g.pointer(infoSize), pick[int64](g, 0, 0, 0, 1000, -1)))
}

func (g *generator) askPending() {
	g.add(call("sigpending", unix.SYS_RT_SIGPENDING, g.pointer(maskSize), g.sizeOfMask()).writing(outStructure, 0))
}

// suspend first makes sure of a signal that will end the wait.
func (g *generator) suspend() {
	signal := signalOperand(unix.SIGUSR2)
	action := actionOf(handler, number(0), g.mask())
	g.add(call("sigaction", unix.SYS_RT_SIGACTION, signal, action, number(0), number(maskSize)))
	g.blockAll()
	g.add(call("kill", unix.SYS_KILL, processID, signal))
	mask := pick(g, number(0), named("all but SIGUSR2", ^(1<<(signal.value-1))))
	g.add(call("sigsuspend", unix.SYS_RT_SIGSUSPEND, structure(mask), g.sizeOfMask()))
}
