package kernel

import "golang.org/x/sys/unix"

var timerMoves = []move{
	{4, (*generator).setIntervalTimer},
	{2, (*generator).setAlarm},
	{6, (*generator).createTimer},
	{8, (*generator).setTimer},
	{4, (*generator).askOfTimer},
	{4, (*generator).awaitTimer},
	{2, (*generator).sleep},
	{2, (*generator).askClock},
}

const (
	timeSize    = 2 * wordSize
	settingSize = 2 * timeSize
	// farOff is a time in seconds that no run lives to see.
	farOff = 1000
)

func (g *generator) clock() operand {
	if g.mistakenly() {
		return pick(g, number(99), named("CLOCK_MONOTONIC_RAW", unix.CLOCK_MONOTONIC_RAW),
			named("CLOCK_REALTIME_COARSE", unix.CLOCK_REALTIME_COARSE))
	}
	return pick(g, named("CLOCK_REALTIME", unix.CLOCK_REALTIME), named("CLOCK_MONOTONIC", unix.CLOCK_MONOTONIC),
		named("CLOCK_BOOTTIME", unix.CLOCK_BOOTTIME))
}

// shortTime is short since the kernel's side really waits. Now and then it is wrong.
func (g *generator) shortTime() operand {
	const second = 1_000_000_000
	if g.oneIn(6) {
		return pick(g, structure(number(0), number(second)), structure(number(-1), number(0)), number(wordSize))
	}
	return structure(number(0), g.numberOf(0, 1000))
}

// setting returns an interval and a first expiry, in a form that suits both kinds of timer.
func (g *generator) setting() operand {
	fraction := number(0)
	if g.mistakenly() {
		fraction = g.numberOf(-1, 1_000_000_000)
	}
	return structure(g.numberOf(0, 0, farOff), g.numberOf(0, 0, 8000), g.numberOf(0, farOff, 2*farOff), fraction)
}

func (g *generator) setIntervalTimer() {
	which := g.numberOf(unix.ITIMER_REAL, unix.ITIMER_REAL, unix.ITIMER_VIRTUAL, unix.ITIMER_PROF, 3)
	next, old := g.exchange(g.setting(), settingSize)
	g.add(pick(g,
		call("setitimer", unix.SYS_SETITIMER, which, next, old).writing(outTimer, 2),
		call("getitimer", unix.SYS_GETITIMER, which, g.pointer(settingSize)).writing(outTimer, 1)))
}

// timerID guesses, since a process numbers its timers from zero.
func (g *generator) timerID() operand { return g.numberOf(0, 0, 0, 0, 1, 1, 2, -1) }

// event returns a struct sigevent.
func event(value int64, signal operand, notify int64) operand {
	zero := number(0)
	return structure(number(value), number(signal.value|notify<<32), processID, zero, zero, zero, zero, zero)
}

func (g *generator) createTimer() {
	const bySignal, never, toThread, unknown, idSize = 0, 1, 4, 3, 4
	how := event(g.random.Int64N(100), g.signal(), pick[int64](g, bySignal, bySignal, never, toThread, unknown))
	how = pick(g, how, how, how, number(0), number(0), number(wordSize))
	g.add(call("timer_create", unix.SYS_TIMER_CREATE, g.clock(), how, g.pointer(idSize)).writing(outStructure, 2))
}

func (g *generator) setTimer() {
	next, old := g.exchange(g.setting(), settingSize)
	g.add(call("timer_settime", unix.SYS_TIMER_SETTIME, g.timerID(), number(0), next, old).writing(outTimer, 3))
}

func (g *generator) askOfTimer() {
	ask := call("timer_gettime", unix.SYS_TIMER_GETTIME, g.timerID(), g.pointer(settingSize)).writing(outTimer, 1)
	g.add(pick(g, ask, ask,
		call("timer_getoverrun", unix.SYS_TIMER_GETOVERRUN, g.timerID()),
		call("timer_delete", unix.SYS_TIMER_DELETE, g.timerID())))
}

// awaitTimer has a timer fire once. Its signal is blocked, or the step at which it came would be a matter of chance.
func (g *generator) awaitTimer() {
	const micros, nanos = 20, 20_000
	all := structure(number(-1))
	g.add(call("sigprocmask", unix.SYS_RT_SIGPROCMASK, number(unix.SIG_BLOCK), all, number(0), number(maskSize)))
	once := func(fraction int64) operand { return structure(number(0), number(0), number(0), number(fraction)) }
	g.add(pick(g,
		call("setitimer", unix.SYS_SETITIMER, number(unix.ITIMER_REAL), once(micros), number(0)),
		call("timer_settime", unix.SYS_TIMER_SETTIME, g.timerID(), g.numberOf(0, unix.TIMER_ABSTIME), once(nanos), number(0))))
	g.add(call("nanosleep", unix.SYS_NANOSLEEP, structure(number(0), number(2*nanos)), number(0)))
	g.add(takeSignal(number(-1), g.buffer(infoSize), 0))
}

func (g *generator) askClock() {
	g.add(pick(g,
		call("clock_getres", unix.SYS_CLOCK_GETRES, g.clock(), g.pointer(timeSize)).writing(outStructure, 1),
		call("gettimeofday", unix.SYS_GETTIMEOFDAY, g.pointer(timeSize), number(0)).writing(outChanging, 0)))
}
