package kernel

import "golang.org/x/sys/unix"

// socketMoves send little. How much a socket holds is not the same in any two versions of Linux.
var socketMoves = []move{
	{2, (*generator).makePair},
	{12, onSocket((*generator).send)},
	{12, onSocket((*generator).receive)},
	{3, onSocket((*generator).shutDown)},
	{3, onSocket((*generator).useOption)},
	{1, onSocket((*generator).askName)},
	{2, onSocket((*generator).ioctl)},
	{1, onSocket((*generator).statDescriptor)},
	{3, (*generator).close},
	{1, (*generator).askForSocket},
}

var dontWait = named("MSG_DONTWAIT", unix.MSG_DONTWAIT)

func onSocket(add func(*generator, operand)) func(*generator) {
	return func(g *generator) {
		if _, known := g.ofKind(socketEnd); !known {
			g.makePair()
		}
		fd, _ := g.ofKind(socketEnd)
		add(g, fd)
	}
}

func (g *generator) makePair() {
	kind := pick(g, named("SOCK_STREAM", unix.SOCK_STREAM), named("SOCK_STREAM", unix.SOCK_STREAM),
		named("SOCK_DGRAM", unix.SOCK_DGRAM), named("SOCK_SEQPACKET", unix.SOCK_SEQPACKET)).or(g.creationFlags())
	pair := call("socketpair", unix.SYS_SOCKETPAIR, named("AF_UNIX", unix.AF_UNIX), kind, number(0), g.buffer(wordSize))
	g.keepPair(pair.writing(outStructure, 3), socketEnd)
}

// askForSocket gets the sandbox's refusal.
func (g *generator) askForSocket() {
	g.add(call("socket", unix.SYS_SOCKET, g.numberOf(unix.AF_UNIX, unix.AF_INET), number(unix.SOCK_STREAM), number(0)))
}

// messageOf returns a msghdr, whose last two words serve as its one iovec.
func messageOf(buffer, size operand) operand {
	const vectorAt = 6 * wordSize
	vector := operand{kind: isWords, value: vectorAt}
	return structure(number(0), number(0), vector, number(1), number(0), number(0), buffer, size)
}

func (g *generator) send(fd operand) {
	size := pick[int64](g, 0, 1, 10, 100, 100)
	buffer := pick(g, address(areaData, 0, size), address(areaData, 1, size), g.pointer(size))
	flags := pick(g, number(0), named("MSG_NOSIGNAL", unix.MSG_NOSIGNAL), named("MSG_NOSIGNAL", unix.MSG_NOSIGNAL).or(dontWait))
	g.add(pick(g,
		call("write", unix.SYS_WRITE, fd, buffer, number(size)),
		call("sendto", unix.SYS_SENDTO, fd, buffer, number(size), flags, number(0), number(0)),
		call("sendmsg", unix.SYS_SENDMSG, fd, messageOf(buffer, number(size)), flags)))
}

func (g *generator) receive(fd operand) {
	const largest = 150
	size := pick[int64](g, 0, 1, 10, 100, largest)
	buffer := g.pointer(size)
	flags := pick(g, number(0), dontWait, named("MSG_PEEK", unix.MSG_PEEK), named("MSG_WAITALL", unix.MSG_WAITALL),
		named("MSG_TRUNC", unix.MSG_TRUNC))
	switch {
	case g.oneIn(4):
		g.add(call("read", unix.SYS_READ, fd, buffer, number(size)).writing(outBytes, 1))
	case g.oneIn(2) && flags.value != unix.MSG_TRUNC:
		g.add(call("recvfrom", unix.SYS_RECVFROM, fd, buffer, number(size), flags, number(0), number(0)).writing(outBytes, 1))
	default:
		buffer = g.buffer(largest)
		g.add(call("recvmsg", unix.SYS_RECVMSG, fd, messageOf(buffer, number(size)), flags))
		g.add(act("load", actLoad, buffer, number(largest)))
	}
}

func (g *generator) shutDown(fd operand) {
	g.add(call("shutdown", unix.SYS_SHUTDOWN, fd, g.numberOf(unix.SHUT_RD, unix.SHUT_WR, unix.SHUT_WR, unix.SHUT_RDWR, 3)))
}

// withRoom returns a buffer and its size, as getsockopt and getsockname take them.
func (g *generator) withRoom() (buffer, room operand) {
	return operand{kind: isWords, value: wordSize}, structure(g.numberOf(4, 4, 4, 8, 1, 0, -1), number(-1))
}

func (g *generator) useOption(fd operand) {
	level := g.numberOf(unix.SOL_SOCKET, unix.SOL_SOCKET, unix.SOL_SOCKET, unix.IPPROTO_TCP)
	option := g.numberOf(unix.SO_RCVBUF, unix.SO_SNDBUF, unix.SO_KEEPALIVE, unix.SO_REUSEADDR, unix.SO_BROADCAST)
	if g.oneIn(2) {
		value := g.numberOf(100_000, 1<<30)
		if option.value != unix.SO_SNDBUF {
			value = pick(g, value, number(0))
		}
		g.add(call("setsockopt", unix.SYS_SETSOCKOPT, fd, level, option, structure(value), g.numberOf(4, 4, 4, 1, -1)))
	} else {
		option = g.numberOf(option.value, unix.SO_TYPE, unix.SO_ERROR, unix.SO_DOMAIN, unix.SO_PROTOCOL, unix.SO_ACCEPTCONN)
	}
	buffer, room := g.withRoom()
	g.add(call("getsockopt", unix.SYS_GETSOCKOPT, fd, level, option, buffer, room).writing(outStructure, 4))
}

func (g *generator) askName(fd operand) {
	buffer, room := g.withRoom()
	g.add(pick(g,
		call("getsockname", unix.SYS_GETSOCKNAME, fd, buffer, room),
		call("getpeername", unix.SYS_GETPEERNAME, fd, buffer, room)).writing(outStructure, 2))
}
