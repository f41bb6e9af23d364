package kernel

import "golang.org/x/sys/unix"

// contentMoves act on the bytes of files that the program may change.
var contentMoves = []move{
	{4, func(g *generator) { g.newOwnFile() }},
	{8, onOwnFile((*generator).writeData)},
	{8, onOwnFile((*generator).readBack)},
	{4, onOwnFile((*generator).resize)},
	{2, onOwnFile((*generator).findData)},
	{4, onOwnFile((*generator).mapOwnFile)},
	{4, (*generator).useMapping},
	{3, onOwnFile((*generator).copyBetween)},
	{5, onOwnFile((*generator).lockRange)},
	{2, onOwnFile((*generator).seek)},
	{2, onOwnFile((*generator).statDescriptor)},
	{2, onOwnFile((*generator).reopen)},
	{1, (*generator).limitSize},
	{1, (*generator).close},
}

// far lies past the start of a file, which is all that the snapshot keeps until a run wants more back.
const far = 20 * page

func onOwnFile(add func(*generator, operand)) func(*generator) {
	return func(g *generator) { add(g, g.ownDescriptor()) }
}

func (g *generator) ownDescriptor() operand {
	const tries = 8
	for range tries {
		if v := g.random.IntN(variables); g.files[v] == ownFile {
			return variable(v)
		}
	}
	return g.newOwnFile()
}

func (g *generator) newOwnFile() operand {
	switch {
	case !g.early && g.oneIn(3):
		return g.open(text("$INPUT"), pick(g, readWrite, readWrite, readWrite.or(appending), readWrite.or(truncate)), ownFile)
	case g.oneIn(5):
		return g.keep(call("memfd_create", unix.SYS_MEMFD_CREATE, text("name"), g.numberOf(0, unix.MFD_CLOEXEC)), ownFile)
	case g.oneIn(5):
		return g.open(text(pick(g, ".", "/tmp")), readWrite.or(named("O_TMPFILE", unix.O_TMPFILE)), ownFile)
	}
	return g.open(text(pick(g, "a", "a", "b")), readWrite.or(pick(g, create, create, create.or(appending))), ownFile)
}

func (g *generator) place() operand {
	return g.numberOf(0, 0, 0, 10, page-1, page, page+50, 3*page, far-10, far)
}

func (g *generator) writeData(fd operand) {
	size := g.size()
	data := address(areaData, g.random.Int64N(page), size)
	g.add(pick(g, call("write", unix.SYS_WRITE, fd, data, number(size)), call("pwrite", unix.SYS_PWRITE64, fd, data, number(size), g.place())))
}

func (g *generator) readBack(fd operand) {
	size := pick[int64](g, 100, page, 3*page)
	g.add(call("pread", unix.SYS_PREAD64, fd, g.buffer(size), number(size), g.place()).writing(outBytes, 1))
}

func (g *generator) resize(fd operand) {
	keep := named("FALLOC_FL_KEEP_SIZE", unix.FALLOC_FL_KEEP_SIZE)
	how := pick(g, number(0), number(0), keep, keep.or(named("FALLOC_FL_PUNCH_HOLE", unix.FALLOC_FL_PUNCH_HOLE)))
	if g.oneIn(3) {
		g.add(call("fallocate", unix.SYS_FALLOCATE, fd, how, g.place(), number(g.size())))
		return
	}
	g.add(call("ftruncate", unix.SYS_FTRUNCATE, fd, g.place()))
}

// findData also seeks to either side of what ext4 allows.
func (g *generator) findData(fd operand) {
	const largest = 1<<44 - page
	if g.early && !g.wild {
		return
	}
	if g.oneIn(3) {
		g.add(call("lseek", unix.SYS_LSEEK, fd, g.numberOf(largest, largest+1, 1<<62), g.numberOf(unix.SEEK_SET, unix.SEEK_CUR)))
		return
	}
	g.add(call("lseek", unix.SYS_LSEEK, fd, g.place(), pick(g, named("SEEK_DATA", unix.SEEK_DATA), named("SEEK_HOLE", unix.SEEK_HOLE))))
}

func (g *generator) mapOwnFile(fd operand) {
	if !g.oneIn(4) {
		g.add(call("ftruncate", unix.SYS_FTRUNCATE, fd, number(ownPages*page)))
	}
	flags := mapShared
	if g.oneIn(4) && (!g.early || g.wild) {
		flags = mapPrivate
	}
	to := g.placedArea()
	g.add(call("mmap", unix.SYS_MMAP, number(0), number(ownPages*page), protReadWrite, flags, fd, number(0)).placing(to))
	g.memory.place(to, ownPages, unix.PROT_NONE) // the file may be cut short
}

// useMapping faults if the latest mapping is not there.
func (g *generator) useMapping() {
	if g.early || g.memory.recent.area >= placedAreas {
		return
	}
	at := g.memory.recent.start().plus(pick[int64](g, 0, 10, page-8))
	at.extent = wordSize
	g.access(at)
}

func (g *generator) copyBetween(to operand) {
	from, size := g.mappable(), number(g.size())
	if g.kindOf(from) == ownFile && !g.wild { // it may be the same file
		from = g.open(text("$WORLD/data"), readOnly, worldFile)
	}
	offset := pick(g, number(0), structure(g.place()))
	g.add(pick(g,
		call("sendfile", unix.SYS_SENDFILE, pick(g, to, to, number(1)), from, offset, size).writing(outStructure, 2),
		call("copy_file_range", unix.SYS_COPY_FILE_RANGE, from, offset, to, number(0), size, number(0)).writing(outStructure, 1)))
}

func (g *generator) lockRange(fd operand) {
	const whenceShift = 16
	if g.oneIn(4) {
		how := g.numberOf(unix.LOCK_SH, unix.LOCK_EX, unix.LOCK_UN)
		g.add(call("flock", unix.SYS_FLOCK, fd, how.plus(unix.LOCK_NB)))
		return
	}
	setByFile, test := named("F_OFD_SETLK", unix.F_OFD_SETLK), named("F_GETLK", unix.F_GETLK)
	command := pick(g, named("F_SETLK", unix.F_SETLK), setByFile, setByFile, test, named("F_OFD_GETLK", unix.F_OFD_GETLK))
	kind := g.numberOf(unix.F_RDLCK, unix.F_WRLCK, unix.F_WRLCK, unix.F_UNLCK)
	if kind.value == unix.F_UNLCK && command.value == unix.F_OFD_GETLK && !g.wild {
		command = setByFile
	}
	kind = kind.plus(pick[int64](g, unix.SEEK_SET, unix.SEEK_SET, unix.SEEK_CUR, unix.SEEK_END) << whenceShift)
	lock := structure(kind, g.numberOf(0, 0, 5, 10, -1), g.numberOf(0, 5, 5, 20, -3), number(0))
	g.add(call("fcntl", unix.SYS_FCNTL, fd, command, lock).writing(outStructure, 2))
}

// reopen gets a file by way of /proc, where it has a path even if it has no name.
func (g *generator) reopen(fd operand) {
	const spare = 9
	g.add(call("dup2", unix.SYS_DUP2, fd, number(spare)))
	g.open(text("/proc/self/fd/9"), pick(g, readOnly, readWrite, readWrite, writeOnly.or(truncate)), ownFile)
}

// limitSize ignores the signal, so that the program lives to see the error.
func (g *generator) limitSize() {
	const ignore = 1
	if !g.oneIn(4) || g.early {
		g.add(call("sigaction", unix.SYS_RT_SIGACTION,
			signalOperand(unix.SIGXFSZ), actionOf(number(ignore), number(0), number(0)), number(0), number(maskSize)))
	}
	size := g.numberOf(page+10, far)
	g.add(call("setrlimit", unix.SYS_SETRLIMIT, named("RLIMIT_FSIZE", unix.RLIMIT_FSIZE), structure(size, size)))
}
