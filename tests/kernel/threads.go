package kernel

import "golang.org/x/sys/unix"

var futexMoves = []move{
	{8, (*generator).addWaiter},
	{6, (*generator).wakeFutex},
	{4, (*generator).waitOnFutex},
	{4, (*generator).requeueFutex},
	{4, (*generator).changeAndWake},
	{2, (*generator).lockFutex},
	{2, func(g *generator) { g.store(g.futexWord(), pick[int64](g, 0, 1, 254)) }},
	{2, (*generator).askOfThread},
}

var threadSignalMoves = []move{{1, (*generator).signalFromThread}}

const futexSize = 4

var (
	futexWait         = named("FUTEX_WAIT", 0)
	futexWake         = named("FUTEX_WAKE", 1)
	futexRequeue      = named("FUTEX_REQUEUE", 3)
	futexCheckRequeue = named("FUTEX_CMP_REQUEUE", 4)
	futexWakeOp       = named("FUTEX_WAKE_OP", 5)
	futexLock         = named("FUTEX_LOCK_PI", 6)
	futexUnlock       = named("FUTEX_UNLOCK_PI", 7)
	futexTryLock      = named("FUTEX_TRYLOCK_PI", 8)
	futexWaitBits     = named("FUTEX_WAIT_BITSET", 9)
	futexWakeBits     = named("FUTEX_WAKE_BITSET", 10)
	futexPrivate      = named("FUTEX_PRIVATE_FLAG", 128)
	futexRealTime     = named("FUTEX_CLOCK_REALTIME", 256)
)

func (g *generator) futexWord() operand {
	return address(areaBuffer, futexSize*pick[int64](g, 0, 0, 0, 1, 1, 2), futexSize)
}

// futexAddress returns a word, or now and then an address that is wrong.
func (g *generator) futexAddress() operand {
	if g.mistakenly() {
		return pick(g, g.futexWord().plus(1), number(wordSize), number(-page))
	}
	return g.futexWord()
}

func (g *generator) futexScope() operand {
	return pick(g, futexPrivate, futexPrivate, futexPrivate, number(0))
}

func (g *generator) futexBits() operand  { return g.numberOf(-1, -1, 1, 2, 3, 0) }
func (g *generator) futexCount() operand { return g.numberOf(0, 1, 1, 2, 100, -1) }

func (g *generator) futex(word, command operand, rest ...operand) step {
	return call("futex", unix.SYS_FUTEX, append([]operand{word, command.or(g.futexScope())}, rest...)...)
}

func (g *generator) addWaiter() {
	g.add(act("waiter", actWaiter, g.futexWord(), g.futexScope(), g.numberOf(-1, -1, 1, 2)))
}

func (g *generator) wakeFutex() {
	command := pick(g, futexWake, futexWakeBits)
	g.add(g.futex(g.futexAddress(), command, g.futexCount(), number(0), number(0), g.futexBits()))
}

// waitOnFutex always has a timeout, since nothing would wake it. As a time of day, that has long passed.
func (g *generator) waitOnFutex() {
	command := pick(g, futexWait, futexWaitBits, futexWaitBits.or(futexRealTime))
	g.add(g.futex(g.futexAddress(), command, g.numberOf(0, 0, 1), g.shortTime(), number(0), g.futexBits()))
}

func (g *generator) requeueFutex() {
	command := pick(g, futexRequeue, futexCheckRequeue)
	from, to := g.futexAddress(), g.futexAddress()
	if from.value == to.value && !g.rarely() {
		to = to.plus(futexSize)
	}
	g.add(g.futex(from, command, g.futexCount(), g.futexCount(), to, g.numberOf(0, 0, 1)))
}

func (g *generator) changeAndWake() {
	const changes, comparisons, shifts = 5, 6, 8
	change := g.random.Int64N(changes) + pick[int64](g, 0, 0, shifts)
	argument, compared := pick[int64](g, 0, 1, 7, 31), pick[int64](g, 0, 0, 1, 0xfff)
	operation := number(change<<28 | g.random.Int64N(comparisons)<<24 | argument<<12 | compared)
	changed := g.futexAddress()
	s := g.futex(g.futexAddress(), futexWakeOp, g.futexCount(), g.futexCount(), changed, operation)
	g.add(s.writing(outStructure, 4))
}

// lockFutex takes a word that is free or the thread's own. Any other would name some process of the machine.
func (g *generator) lockFutex() {
	const ownerDied = 1 << 30
	word, command := structure(pick(g, number(0), processID)), pick(g, futexLock, futexTryLock, futexUnlock)
	if g.oneIn(4) {
		g.add(g.futex(structure(number(ownerDied)), command))
		return
	}
	g.add(g.futex(word, command).writing(outStructure, 0))
}

func (g *generator) askOfThread() {
	const commandSize, listSize, query, expedited, enrol = 16, 3 * wordSize, 0, 8, 16
	name := pick(g, text("short"), text("a name that is too long"), number(wordSize))
	g.add(g.perhapsInThread(pick(g,
		call("sched_yield", unix.SYS_SCHED_YIELD),
		call("membarrier", unix.SYS_MEMBARRIER, g.numberOf(query, expedited, enrol, enrol|expedited)),
		call("set_robust_list", unix.SYS_SET_ROBUST_LIST, number(0), g.numberOf(listSize, wordSize)),
		call("prctl", unix.SYS_PRCTL, named("PR_SET_NAME", unix.PR_SET_NAME), name))))
	if g.oneIn(2) { // the two sides start with different names
		g.add(call("prctl", unix.SYS_PRCTL, named("PR_SET_NAME", unix.PR_SET_NAME), text("first thread")))
		ask := call("prctl", unix.SYS_PRCTL, named("PR_GET_NAME", unix.PR_GET_NAME), g.pointer(commandSize))
		g.add(g.perhapsInThread(ask.writing(outStructure, 1)))
	}
}

func inThread(s step) step {
	if s.action == actCall {
		s.name, s.action = s.name+" in a thread", actCallInThread
	}
	return s
}

func (g *generator) perhapsInThread(s step) step {
	if g.oneIn(2) {
		return inThread(s)
	}
	return s
}

// signalFromThread has a new thread make a call, while the first thread blocks every signal.
func (g *generator) signalFromThread() {
	pick(g, g.setAction, g.setMask, g.setSignalStack, g.raise, g.raise, g.queueSignal, g.askPending, g.takeSignal)()
	last := &g.steps[len(g.steps)-1]
	*last = inThread(*last)
}
