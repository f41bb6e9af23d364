package kernel

import "golang.org/x/sys/unix"

var pipeMoves = []move{
	{6, (*generator).makePipe},
	{3, (*generator).resizePipe},
	{2, (*generator).fillPipe},
}

// streamMoves suit any file that can be waited for.
var streamMoves = []move{
	{10, onDescriptor((*generator).read)},
	{12, onDescriptor((*generator).writeStream)},
	{4, (*generator).close},
	{2, onDescriptor((*generator).duplicate)},
	{2, onDescriptor((*generator).ioctl)},
	{1, onDescriptor((*generator).seek)},
	{1, onDescriptor((*generator).statDescriptor)},
	{1, onDescriptor((*generator).askFlags)},
}

var eventFileMoves = []move{
	{4, (*generator).makeCounter},
	{6, (*generator).count},
	{3, (*generator).makeTimer},
	{4, (*generator).setTimerFile},
	{3, (*generator).makeSignalFile},
}

var waitMoves = []move{
	{3, (*generator).pollAny},
	{3, (*generator).selectAny},
}

var epollMoves = []move{
	{1, func(g *generator) { g.makeSet() }},
	{8, (*generator).watch},
	{8, (*generator).waitForSet},
}

// The kinds of file that only these moves make. Their numbers are far from those of the other kinds.
const (
	pipeEnd fileKind = 100 + iota
	counterFile
	timerFile
	signalFile
	epollSet
	socketEnd
	watcherFile
)

const (
	halfWord = 32 // bits
	// neverSeconds is longer than any run lasts.
	neverSeconds = 1000
)

// creationFlags seldom let a file block, since a run that waits for ever cannot be compared.
func (g *generator) creationFlags() operand {
	switch {
	case g.oneIn(50):
		return number(1 << 28)
	case g.rarely():
		return number(0)
	}
	return pick(g, nonBlocking, nonBlocking.or(closeOnExec))
}

// ofKind returns a descriptor that is likely to be of a kind, and whether one is known.
func (g *generator) ofKind(kind fileKind) (operand, bool) {
	for _, v := range g.random.Perm(variables) {
		if g.files[v] == kind && !g.mistakenly() {
			return variable(v), true
		}
	}
	return g.descriptor(), false
}

// keepPair adds a call that makes two descriptors. Two variables get their numbers beforehand, as the lowest free ones.
func (g *generator) keepPair(s step, kind fileKind) (first, second operand) {
	v := g.random.Perm(variables)[:2]
	for _, index := range v {
		g.add(call("dup", unix.SYS_DUP, number(2)).into(index))
		g.files[index] = kind
	}
	g.add(call("close", unix.SYS_CLOSE, variable(v[0])))
	g.add(call("close", unix.SYS_CLOSE, variable(v[1])))
	g.add(s)
	return variable(v[0]), variable(v[1])
}

func (g *generator) newPipe() (out, in operand) {
	return g.keepPair(call("pipe2", unix.SYS_PIPE2, g.pointer(wordSize), g.creationFlags()).writing(outStructure, 0), pipeEnd)
}

func (g *generator) makePipe() { g.newPipe() }

var setPipeSize = named("F_SETPIPE_SZ", unix.F_SETPIPE_SZ)

func (g *generator) resizePipe() {
	fd, _ := g.ofKind(pipeEnd)
	if g.kindOf(fd) == pipeEnd {
		command := pick(g, setPipeSize, setPipeSize, named("F_GETPIPE_SZ", unix.F_GETPIPE_SZ))
		g.add(call("fcntl", unix.SYS_FCNTL, fd, command, g.numberOf(0, page, page+1, 3*page, 100*page)))
	}
}

// fillPipe makes a pipe so small that it shows in which pages Linux puts the bytes.
func (g *generator) fillPipe() {
	out, in := g.newPipe()
	g.add(call("fcntl", unix.SYS_FCNTL, in, setPipeSize, g.numberOf(page, 2*page)))
	for range 1 + g.random.IntN(3) {
		size := pick[int64](g, 1, 100, page-100, page, page+100, 3*page)
		g.add(pick(g,
			call("write", unix.SYS_WRITE, in, address(areaData, 0, size), number(size)),
			call("write", unix.SYS_WRITE, in, address(areaData, 0, size), number(size)),
			call("read", unix.SYS_READ, out, g.buffer(size), number(size)).writing(outBytes, 1)))
	}
}

func (g *generator) writeStream(fd operand) {
	buffer, count := g.bytes()
	if buffer.kind == isAddress && g.oneIn(2) {
		buffer = address(areaData, 0, buffer.extent)
	}
	list, length := g.vectors()
	plain := call("write", unix.SYS_WRITE, fd, buffer, count)
	g.add(pick(g, plain, plain, plain, plain,
		call("writev", unix.SYS_WRITEV, fd, list, length),
		call("pwrite", unix.SYS_PWRITE64, fd, buffer, count, g.offset())))
}

func (g *generator) askFlags(fd operand) {
	g.add(call("fcntl", unix.SYS_FCNTL, fd, pick(g, named("F_GETFL", unix.F_GETFL), named("F_GETFD", unix.F_GETFD))))
}

func (g *generator) makeCounter() {
	flags := g.creationFlags()
	if g.oneIn(3) {
		flags = flags.or(named("EFD_SEMAPHORE", unix.EFD_SEMAPHORE))
	}
	g.keep(call("eventfd2", unix.SYS_EVENTFD2, g.numberOf(0, 0, 2), flags), counterFile)
}

func (g *generator) count() {
	fd, _ := g.ofKind(pick(g, counterFile, counterFile, timerFile))
	g.add(pick(g,
		call("write", unix.SYS_WRITE, fd, structure(g.numberOf(0, 1, 1, 5, -2, -1)), number(wordSize)),
		call("read", unix.SYS_READ, fd, g.pointer(wordSize), number(wordSize)).writing(outBytes, 1)))
}

func (g *generator) makeTimer() {
	clock := g.numberOf(unix.CLOCK_MONOTONIC, unix.CLOCK_MONOTONIC, unix.CLOCK_REALTIME, unix.CLOCK_BOOTTIME, 99)
	g.keep(call("timerfd_create", unix.SYS_TIMERFD_CREATE, clock, g.creationFlags()), timerFile)
	g.setTimerFile()
}

// setTimerFile sets a timer that has gone off by the next step, or one that never does.
func (g *generator) setTimerFile() {
	const settingSize, settleNanos = 4 * wordSize, 100_000
	fd, _ := g.ofKind(timerFile)
	period, flags := g.numberOf(0, neverSeconds), number(0)
	seconds, nanos := number(0), g.numberOf(0, 1, 1, 1, -1)
	switch {
	case g.oneIn(4):
		seconds = number(neverSeconds)
	case g.oneIn(4):
		period, flags = number(0), pick(g, named("TFD_TIMER_ABSTIME", unix.TFD_TIMER_ABSTIME), number(8))
	}
	old := pick(g, number(0), g.pointer(settingSize))
	setting := structure(period, number(0), seconds, nanos)
	g.add(call("timerfd_settime", unix.SYS_TIMERFD_SETTIME, fd, flags, setting, old).writing(outChanging, 3))
	g.add(call("nanosleep", unix.SYS_NANOSLEEP, structure(number(0), number(settleNanos)), number(0)))
	if g.oneIn(4) {
		g.add(call("timerfd_gettime", unix.SYS_TIMERFD_GETTIME, fd, g.pointer(settingSize)).writing(outChanging, 1))
	}
}

// makeSignalFile makes or changes one, and sends it a signal. A record has the sender's id, so only its start is compared.
func (g *generator) makeSignalFile() {
	const recordSize, compared = 128, 12
	signal := pick(g, unix.SIGUSR1, unix.SIGUSR2)
	mask := structure(number(1 << (signal - 1)))
	g.add(call("sigprocmask", unix.SYS_RT_SIGPROCMASK, number(unix.SIG_BLOCK), mask, number(0), number(maskSize)))
	fd, known := g.ofKind(signalFile)
	if !known && !g.mistakenly() {
		fd = number(-1)
	}
	fd = g.keep(call("signalfd4", unix.SYS_SIGNALFD4, fd, mask, g.sizeOfMask(), g.creationFlags()), signalFile)
	g.add(pick(g, act("raise", actRaise, signalOperand(signal)), call("kill", unix.SYS_KILL, processID, signalOperand(signal))))
	g.pollFor(fd)
	record := address(areaBuffer, 0, 2*recordSize)
	g.add(call("read", unix.SYS_READ, fd, record, g.numberOf(recordSize, 2*recordSize)))
	g.add(act("load", actLoad, record, number(compared)))
	g.add(act("store", actStore, record, number(2*recordSize), number(0)))
}

func (g *generator) pollEvents() int64 {
	const everything = 0x27c7
	return pick[int64](g, unix.POLLIN, unix.POLLOUT, unix.POLLIN|unix.POLLOUT, everything, everything, 0)
}

// briefly returns a timeout for which the kernel's side can really wait, as a timespec or a timeval.
func (g *generator) briefly() operand {
	if g.mistakenly() {
		return pick(g, structure(number(-1), number(0)), structure(number(0), number(-1)), number(wordSize))
	}
	return structure(number(0), g.numberOf(0, 0, 50))
}

func (g *generator) pollFor(fds ...operand) {
	var polled []operand
	for _, fd := range fds {
		polled = append(polled, fd.plus(g.pollEvents()<<halfWord))
	}
	g.add(call("poll", unix.SYS_POLL, structure(polled...), number(int64(len(polled))), number(0)).writing(outStructure, 0))
}

func (g *generator) pollAny() {
	if g.oneIn(4) {
		g.add(call("ppoll", unix.SYS_PPOLL, number(0), g.numberOf(0, 0, 1), g.briefly(), number(0), number(maskSize)))
		return
	}
	g.pollFor(g.descriptor(), g.descriptor(), g.descriptor())
}

// selectAny asks about some of the first descriptors. The sets and the timeout are parts of the step's one structure.
func (g *generator) selectAny() {
	const lowDescriptors, timeoutAt = 0x78, 3 // the first that a program opens
	bits := func() operand { return number(g.random.Int64() & g.random.Int64() & lowDescriptors) }
	all := structure(bits(), bits(), bits(), number(0), g.numberOf(0, 0, 50, -1))
	all.extent = timeoutAt * wordSize
	part := func(index int64) operand { return operand{kind: isWords, value: index * wordSize} }
	count := g.numberOf(4, 5, 7, 64, -1)
	g.add(pick(g,
		call("select", unix.SYS_SELECT, count, all, part(1), pick(g, part(2), number(0)), part(timeoutAt)),
		call("pselect6", unix.SYS_PSELECT6, count, all, pick(g, part(1), number(wordSize)), part(2), part(timeoutAt), number(0)),
	).writing(outStructure, 1))
}

func (g *generator) makeSet() operand {
	return g.keep(pick(g,
		call("epoll_create1", unix.SYS_EPOLL_CREATE1, pick(g, number(0), closeOnExec, closeOnExec, nonBlocking)),
		call("epoll_create", unix.SYS_EPOLL_CREATE, g.numberOf(1, 1, 1, 0))), epollSet)
}

func (g *generator) set() operand {
	set, known := g.ofKind(epollSet)
	if known || g.mistakenly() {
		return set
	}
	return g.makeSet()
}

func (g *generator) watch() {
	set := g.set()
	add := named("EPOLL_CTL_ADD", unix.EPOLL_CTL_ADD)
	for range 1 + g.random.IntN(2) {
		operation := pick(g, add, add, add, named("EPOLL_CTL_MOD", unix.EPOLL_CTL_MOD), named("EPOLL_CTL_DEL", unix.EPOLL_CTL_DEL))
		mode := pick[int64](g, 0, 0, unix.EPOLLET, unix.EPOLLET, unix.EPOLLET, unix.EPOLLONESHOT)
		if g.mistakenly() {
			operation, mode = pick(g, operation, number(9)), unix.EPOLLEXCLUSIVE
		}
		label := int64(len(g.steps)) << halfWord
		event := structure(number(g.pollEvents()|mode|label), number(0))
		g.add(call("epoll_ctl", unix.SYS_EPOLL_CTL, set, operation, g.descriptor(), event))
	}
}

func (g *generator) waitForSet() {
	const eventSize, most = 12, 4
	set, to, room := g.set(), g.buffer(most*eventSize), g.numberOf(1, most, most)
	if g.kindOf(set) == epollSet && g.mistakenly() {
		to, room = pick(g, to, number(wordSize)), pick(g, room, number(0))
	}
	g.add(pick(g,
		call("epoll_wait", unix.SYS_EPOLL_WAIT, set, to, room, number(0)),
		call("epoll_pwait", unix.SYS_EPOLL_PWAIT, set, to, room, number(0), structure(number(-1)), g.sizeOfMask()),
		call("epoll_pwait2", unix.SYS_EPOLL_PWAIT2, set, to, room, g.briefly(), number(0), number(maskSize)),
	).writing(outStructure, 1))
}
