package kernel

import "golang.org/x/sys/unix"

// As root, these moves give up privileges in every order. As another user, most of them fail.
var processMoves = []move{
	{6, (*generator).setIDs},
	{6, (*generator).askIDs},
	{2, (*generator).setGroups},
	{4, (*generator).useCapabilities},
	{3, (*generator).controlCapabilities},
	{4, (*generator).setOtherLimit},
	{2, (*generator).setPriority},
	{2, (*generator).controlProcess},
}

// plainCall is one of several calls that take the same arguments.
type plainCall struct {
	name   string
	number uint32
}

func (c plainCall) with(args ...operand) step { return call(c.name, c.number, args...) }

const someUser, otherUser = 1000, 65534

func (g *generator) id() operand { return g.numberOf(0, 0, someUser, otherUser, -1) }

// mayChangeUser is false before the snapshot, where the real process would lose its way to the input.
// In a campaign, the executor notices that.
func (g *generator) mayChangeUser() bool { return !g.early }

func (g *generator) setIDs() {
	steps := []step{
		call("setgid", unix.SYS_SETGID, g.id()),
		call("setfsgid", unix.SYS_SETFSGID, g.id()),
		call("setregid", unix.SYS_SETREGID, g.id(), g.id()),
		call("setresgid", unix.SYS_SETRESGID, g.id(), g.id(), g.id()),
	}
	if g.mayChangeUser() && !g.oneIn(3) {
		steps = []step{
			call("setuid", unix.SYS_SETUID, g.id()),
			call("setfsuid", unix.SYS_SETFSUID, g.id()),
			call("setreuid", unix.SYS_SETREUID, g.id(), g.id()),
			call("setresuid", unix.SYS_SETRESUID, g.id(), g.id(), g.id()),
		}
	}
	g.add(pick(g, steps...))
}

func (g *generator) askIDs() {
	const idSize = 4
	three := address(areaBuffer, 0, 3*idSize)
	if g.oneIn(2) {
		ask := pick(g, plainCall{"getresuid", unix.SYS_GETRESUID}, plainCall{"getresgid", unix.SYS_GETRESGID})
		g.add(ask.with(three, three.plus(idSize), three.plus(2*idSize)).writing(outStructure, 0))
		return
	}
	g.add(pick(g,
		call("getuid", unix.SYS_GETUID), call("geteuid", unix.SYS_GETEUID),
		call("getgid", unix.SYS_GETGID), call("getegid", unix.SYS_GETEGID),
		call("setfsuid", unix.SYS_SETFSUID, number(-1)), call("setfsgid", unix.SYS_SETFSGID, number(-1))))
}

// halves packs two 32-bit fields into a word.
func halves(low, high int64) operand { return number(high<<32 | low) }

func (g *generator) setGroups() {
	const room = 64
	groups := structure(halves(otherUser, 7), halves(someUser, 0))
	if g.mistakenly() {
		groups = number(wordSize)
	}
	g.add(call("setgroups", unix.SYS_SETGROUPS, g.numberOf(0, 1, 3, 4), groups))
	g.add(call("getgroups", unix.SYS_GETGROUPS, g.numberOf(0, 1, room/4, -1), address(areaBuffer, 0, room)).writing(outStructure, 1))
}

// useCapabilities keeps to the first version, whose header and sets fit in one structure.
func (g *generator) useCapabilities() {
	const headerSize, setsSize = wordSize, 12
	const some = 1<<unix.CAP_SETUID | 1<<unix.CAP_SETGID | 1<<unix.CAP_SETPCAP | 1<<unix.CAP_DAC_OVERRIDE
	version := g.numberOf(unix.LINUX_CAPABILITY_VERSION_1, unix.LINUX_CAPABILITY_VERSION_3, unix.LINUX_CAPABILITY_VERSION_3, 0)
	if g.mayChangeUser() && g.oneIn(3) {
		set := func() int64 { return pick[int64](g, 0, some, some, 1<<unix.CAP_SETUID) }
		both := structure(number(unix.LINUX_CAPABILITY_VERSION_1), halves(set(), set()), number(set()))
		g.add(call("capset", unix.SYS_CAPSET, both, both.plus(headerSize)))
	}
	g.add(call("capget", unix.SYS_CAPGET, structure(version), g.pointer(2*setsSize)).writing(outStructure, 1))
}

func prctl(name string, option int64, value operand) step {
	return call("prctl", unix.SYS_PRCTL, named(name, option), value)
}

func (g *generator) controlCapabilities() {
	const noFixup, keepLocked = 1 << 2, 1 << 5
	capability := g.numberOf(unix.CAP_SETUID, unix.CAP_CHOWN, 63)
	g.add(pick(g,
		prctl("PR_SET_KEEPCAPS", unix.PR_SET_KEEPCAPS, g.numberOf(0, 1, 1, 2)),
		prctl("PR_GET_KEEPCAPS", unix.PR_GET_KEEPCAPS, number(0)),
		prctl("PR_CAPBSET_DROP", unix.PR_CAPBSET_DROP, capability),
		prctl("PR_CAPBSET_READ", unix.PR_CAPBSET_READ, capability),
		prctl("PR_SET_SECUREBITS", unix.PR_SET_SECUREBITS, g.numberOf(0, noFixup, keepLocked)),
		prctl("PR_GET_SECUREBITS", unix.PR_GET_SECUREBITS, number(0))))
}

// setOtherLimit leaves the limits on files to the moves about those.
func (g *generator) setOtherLimit() {
	const limitSize, noSuchResource = 2 * wordSize, 99
	resource := pick(g, named("RLIMIT_CORE", unix.RLIMIT_CORE), named("RLIMIT_NICE", unix.RLIMIT_NICE),
		named("RLIMIT_MEMLOCK", unix.RLIMIT_MEMLOCK), named("RLIMIT_MSGQUEUE", unix.RLIMIT_MSGQUEUE))
	if g.mistakenly() {
		resource = number(noSuchResource)
	}
	next, old := g.exchange(structure(g.numberOf(0, 25, page), g.numberOf(0, 25, page, -1)), limitSize)
	g.add(pick(g,
		call("prlimit", unix.SYS_PRLIMIT64, pick(g, number(0), processID), resource, next, old).writing(outStructure, 3),
		call("setrlimit", unix.SYS_SETRLIMIT, resource, next),
		call("getrlimit", unix.SYS_GETRLIMIT, resource, old).writing(outStructure, 1)))
}

func (g *generator) setPriority() {
	process := named("PRIO_PROCESS", unix.PRIO_PROCESS)
	g.add(call("setpriority", unix.SYS_SETPRIORITY, process, pick(g, number(0), processID), g.numberOf(-30, -1, 0, 1, 2)))
	g.add(call("getpriority", unix.SYS_GETPRIORITY, process, number(0)))
}

func (g *generator) controlProcess() {
	const nameSize, coresSize, machineSize = 16, 128, 112
	if g.oneIn(3) {
		g.add(prctl("PR_SET_NAME", unix.PR_SET_NAME, pick(g, text("short"), text("longer than a name may be"))))
		g.add(prctl("PR_GET_NAME", unix.PR_GET_NAME, g.pointer(nameSize)).writing(outStructure, 1))
		return
	}
	g.add(pick(g,
		prctl("PR_SET_DUMPABLE", unix.PR_SET_DUMPABLE, g.numberOf(0, 1, 2)),
		prctl("PR_SET_PDEATHSIG", unix.PR_SET_PDEATHSIG, g.numberOf(int64(unix.SIGKILL), lastSignal+1)),
		prctl("PR_GET_NO_NEW_PRIVS", unix.PR_GET_NO_NEW_PRIVS, number(0)),
		call("setsid", unix.SYS_SETSID),
		call("wait4", unix.SYS_WAIT4, number(-1), number(0), g.numberOf(0, unix.WNOHANG), number(0)),
		call("personality", unix.SYS_PERSONALITY, number(0xffffffff)),
		call("mlock", unix.SYS_MLOCK, pick(g, address(areaBuffer, 0, page), number(page)), number(page)),
		call("sysinfo", unix.SYS_SYSINFO, g.pointer(machineSize)).writing(outChanging, 0),
		call("sched_getaffinity", unix.SYS_SCHED_GETAFFINITY, number(0), g.numberOf(coresSize, 1), g.buffer(coresSize)).
			writing(outChanging, 2)))
}
