package kernel

import "golang.org/x/sys/unix"

var memoryMoves = []move{
	{8, (*generator).mapAnonymous},
	{4, (*generator).mapAndLoad},
	{5, (*generator).unmap},
	{4, (*generator).remap},
	{5, (*generator).protect},
	{3, (*generator).advise},
	{4, (*generator).moveBreak},
	{14, (*generator).accessSafely},
	{1, (*generator).runCode},
	{2, wildly((*generator).askOfPages)},
}

var (
	protNone      = named("PROT_NONE", unix.PROT_NONE)
	protRead      = named("PROT_READ", unix.PROT_READ)
	protWrite     = named("PROT_WRITE", unix.PROT_WRITE)
	protExec      = named("PROT_EXEC", unix.PROT_EXEC)
	protReadWrite = protRead.or(protWrite)

	mapPrivate   = named("MAP_PRIVATE", unix.MAP_PRIVATE)
	mapShared    = named("MAP_SHARED", unix.MAP_SHARED)
	mapAnonymous = named("MAP_ANONYMOUS", unix.MAP_ANONYMOUS)
	mapFixed     = named("MAP_FIXED", unix.MAP_FIXED)
	mapNoReplace = named("MAP_FIXED_NOREPLACE", unix.MAP_FIXED_NOREPLACE)
	mayMove      = named("MREMAP_MAYMOVE", unix.MREMAP_MAYMOVE)
)

// span is some pages of an area.
type span struct {
	area         area
	first, count int64
}

func (s span) start() operand { return address(s.area, s.first*page, s.count*page) }

// memoryGuess is what the generator believes of the first pages of each area.
type memoryGuess struct {
	prot   [areaCount][ownPages]int64
	pages  [areaCount]int64
	recent span // what the last call acted on
}

func firstMemory() memoryGuess {
	var m memoryGuess
	for a := areaVoid; a < areaCount; a++ {
		m.pages[a] = ownPages
	}
	m.set(span{areaConstants, 0, ownPages}, unix.PROT_READ)
	for _, a := range []area{areaStack, areaBuffer, areaBSS, areaData} {
		m.set(span{a, 0, ownPages}, protReadWrite.value)
	}
	return m
}

func (m *memoryGuess) set(s span, prot int64) {
	m.recent = s
	for i := s.first; i < min(s.first+s.count, ownPages); i++ {
		m.prot[s.area][i] = prot
	}
}

func (m *memoryGuess) place(a area, pages, prot int64) {
	m.prot[a], m.pages[a] = [ownPages]int64{}, pages
	m.set(span{a, 0, pages}, prot)
}

func (m *memoryGuess) allows(o operand, prot int64) bool {
	for at := o.value / page; at*page < o.value+o.extent; at++ {
		if at >= ownPages || m.prot[o.index][at]&prot == 0 {
			return false
		}
	}
	return true
}

// span returns pages to act on: most often a mapping of the program's making, and often all of it.
func (g *generator) span() span {
	a := g.memory.recent.area
	if g.oneIn(3) || a > areaBreak {
		a = area(g.random.IntN(int(areaBreak) + 1))
	}
	if g.memory.pages[a] == 0 || g.oneIn(10) {
		a = pick(g, areaVoid, areaVoid, areaBreak, areaData, areaBSS, areaConstants)
	}
	pages := g.memory.pages[a]
	if a < placedAreas && g.oneIn(3) {
		return span{a, 0, pages}
	}
	if a == g.memory.recent.area && g.oneIn(3) {
		return g.memory.recent
	}
	first := g.random.Int64N(min(pages, ownPages))
	return span{a, first, 1 + g.random.Int64N(min(pages-first, 4))}
}

// length gives a count of pages in bytes, which the kernel rounds up.
func (g *generator) length(pages int64) operand {
	return number(pages*page - pick[int64](g, 0, 0, 1, page-1))
}

// rangeOf gives the address and length of a span, or now and then ones that are wrong.
func (g *generator) rangeOf(s span) (start, length operand) {
	switch {
	case !g.mistakenly():
		return s.start(), g.length(s.count)
	case g.oneIn(2):
		return s.start().plus(1), g.length(s.count)
	}
	return s.start(), number(0)
}

// pageCount is small, but now and then as large as what malloc maps, or larger than the runtime's arenas serve.
func (g *generator) pageCount() int64 {
	if g.oneIn(12) {
		return pick[int64](g, 33, 257, 5000)
	}
	return 1 + g.random.Int64N(6)
}

func (g *generator) protection() operand {
	if g.rarely() {
		return pick(g, protWrite, protRead.or(protExec), protReadWrite.or(protExec), number(0x40))
	}
	return pick(g, protReadWrite, protReadWrite, protReadWrite, protRead, protRead, protNone)
}

func (g *generator) placedArea() area { return area(g.random.IntN(placedAreas)) }

func (g *generator) mapAnonymous() {
	flags := mapPrivate.or(mapAnonymous)
	if g.rarely() || !g.early && g.oneIn(10) {
		flags = mapShared.or(mapAnonymous)
	}
	if g.oneIn(8) {
		flags = flags.or(pick(g,
			named("MAP_NORESERVE", unix.MAP_NORESERVE), named("MAP_POPULATE", unix.MAP_POPULATE),
			named("MAP_STACK", unix.MAP_STACK)))
	}
	g.addMap(g.protection(), flags, number(none), number(0))
}

func (g *generator) mapFile(fd operand) {
	prot, flags := g.protection(), mapPrivate
	if g.rarely() || prot.value == unix.PROT_READ && g.oneIn(3) {
		flags = mapShared
	}
	g.addMap(prot, flags, fd, g.numberOf(0, 0, 0, 0, page, 2*page, 4*page))
	g.memory.set(g.memory.recent, unix.PROT_NONE) // any page may lie past the end of the file
}

func (g *generator) mapAndLoad() {
	g.mapFile(g.mappable())
	if g.oneIn(2) && !g.early {
		g.load(g.memory.recent.start(), pick[int64](g, 1, 200, page))
	}
}

func (g *generator) addMap(prot, flags, fd, offset operand) {
	to, pages := g.placedArea(), g.pageCount()
	start, length := number(0), g.length(pages)
	switch {
	case g.mistakenly():
		const beyondLimit, beyondAddresses = 2 * memoryLimit, 1 << 50
		if g.oneIn(2) {
			length, prot = g.numberOf(0, beyondLimit, beyondAddresses, -1), protReadWrite
			if flags.value&unix.MAP_POPULATE != 0 {
				flags = mapPrivate.or(mapAnonymous) // shared memory is not limited, and would really be filled
			}
		} else {
			offset = offset.plus(1)
		}
	case g.oneIn(4):
		over := g.span()
		if g.oneIn(2) {
			over.area = areaVoid
		}
		start, length = g.rangeOf(over)
		if !g.oneIn(5) {
			flags = flags.or(pick(g, mapFixed, mapFixed, mapFixed, mapNoReplace))
		} else {
			start = over.start() // only a hint
		}
		g.memory.set(over, prot.value)
	default:
		g.memory.place(to, pages, prot.value)
	}
	g.add(call("mmap", unix.SYS_MMAP, start, length, prot, flags, fd, offset).placing(to))
}

func (g *generator) unmap() {
	s := g.span()
	start, length := g.rangeOf(s)
	g.add(call("munmap", unix.SYS_MUNMAP, start, length))
	g.memory.set(s, unix.PROT_NONE)
}

func (g *generator) remap() {
	old, to := g.span(), g.placedArea()
	if old.area >= placedAreas && !g.wild {
		return
	}
	pages := max(old.count+pick[int64](g, -2, -1, 0, 1, 1, 2, 40), 1)
	start, length := g.rangeOf(old)
	args := []operand{start, length, g.length(pages), pick(g, mayMove, mayMove, number(0))}
	if g.rarely() {
		how := pick(g, named("MREMAP_FIXED", unix.MREMAP_FIXED), named("MREMAP_DONTUNMAP", unix.MREMAP_DONTUNMAP))
		args[3] = args[3].or(how)
		args = append(args, number(0))
		if how.value == unix.MREMAP_FIXED {
			args[4] = span{areaVoid, g.random.Int64N(ownPages), pages}.start()
		}
	}
	g.add(call("mremap", unix.SYS_MREMAP, args...).placing(to))
	prot := g.memory.prot[old.area][min(old.first, ownPages-1)]
	if pages > old.count && args[3].value != 0 {
		g.memory.set(old, unix.PROT_NONE)
		g.memory.place(to, pages, prot)
	} else if pages < old.count {
		g.memory.set(span{old.area, old.first + pages, old.count - pages}, unix.PROT_NONE)
	}
	if g.oneIn(2) && g.memory.pages[old.area] >= old.first+old.count {
		g.memory.recent = old
	}
}

func (g *generator) protect() {
	s, prot := g.span(), g.protection()
	start, length := g.rangeOf(s)
	g.add(call("mprotect", unix.SYS_MPROTECT, start, length, prot))
	g.memory.recent = s
	if prot.value != protReadWrite.value || s.area < placedAreas {
		g.memory.set(s, prot.value&g.memory.prot[s.area][min(s.first, ownPages-1)])
	}
}

// advise leaves out MADV_FREE, after which a page may or may not be zero.
func (g *generator) advise() {
	discard := named("MADV_DONTNEED", unix.MADV_DONTNEED)
	advice := pick(g, discard, discard, discard,
		named("MADV_SEQUENTIAL", unix.MADV_SEQUENTIAL), named("MADV_WILLNEED", unix.MADV_WILLNEED))
	if g.rarely() {
		advice = pick(g, named("MADV_REMOVE", unix.MADV_REMOVE), named("MADV_DONTFORK", unix.MADV_DONTFORK),
			named("MADV_POPULATE_WRITE", unix.MADV_POPULATE_WRITE), named("MADV_DONTDUMP", unix.MADV_DONTDUMP), number(77))
	}
	g.memory.recent = g.span()
	start, length := g.rangeOf(g.memory.recent)
	g.add(call("madvise", unix.SYS_MADVISE, start, length, advice))
}

func (g *generator) moveBreak() {
	pages := g.random.Int64N(ownPages)
	if g.oneIn(8) {
		pages = g.pageCount()
	}
	to := address(areaBreak, pages*page+pick[int64](g, 0, 0, 1, 100, page-1), 0)
	if g.mistakenly() {
		g.add(call("brk", unix.SYS_BRK, g.numberOf(0, page, 1<<46, -1)))
		return
	}
	g.add(call("brk", unix.SYS_BRK, to))
	g.memory.set(span{areaBreak, 0, ownPages}, unix.PROT_NONE)
	g.memory.set(span{areaBreak, 0, pages}, protReadWrite.value)
	g.memory.recent = span{areaBreak, pages, 1}
}

func (g *generator) askOfPages() {
	start, length := g.rangeOf(g.span())
	g.add(pick(g,
		call("msync", unix.SYS_MSYNC, start, length, named("MS_ASYNC", unix.MS_ASYNC)),
		call("munlock", unix.SYS_MUNLOCK, start, length)))
}

// edge returns a few bytes at or across an end of the pages that were last acted on, or of any others.
func (g *generator) edge() operand {
	s := g.memory.recent
	if g.oneIn(3) {
		s = g.span()
	}
	boundary := pick(g, s.first, s.first+s.count, s.first+g.random.Int64N(s.count+1)) * page
	offset := max(boundary+pick[int64](g, 0, 0, -1, -1, -4, -8, 100), 0)
	return address(s.area, offset, pick[int64](g, 1, 1, 8))
}

// somewhere returns size bytes that the generator believes to allow an access, or else the buffer.
func (g *generator) somewhere(size, prot int64) operand {
	const tries = 4
	for range tries {
		o := g.edge()
		if g.oneIn(10) {
			o = address(areaStack, g.random.Int64N(ownPages*page), 0)
		}
		o.extent = size
		if g.memory.allows(o, prot) {
			return o
		}
	}
	return address(areaBuffer, 0, size)
}

// buffer returns size bytes that are surely there.
func (g *generator) buffer(size int64) operand {
	return address(areaBuffer, pick[int64](g, 0, 0, 8, page-8), size)
}

// pointer returns size bytes for a call to read or write. Some are bad, and some are good only at first.
func (g *generator) pointer(size int64) operand {
	const kernelHalf = -page
	switch {
	case g.mistakenly():
		return pick(g, number(0), number(wordSize), number(kernelHalf), address(areaConstants, 0, size))
	case g.oneIn(8):
		o := g.edge()
		o.extent = size
		return o
	case g.oneIn(3):
		return g.somewhere(size, unix.PROT_WRITE)
	}
	return g.buffer(size)
}

func (g *generator) load(at operand, size int64) {
	at.extent = size
	g.add(act("load", actLoad, at, number(size)))
}

func (g *generator) store(at operand, first int64) {
	g.add(act("store", actStore, at, number(at.extent), number(first)))
}

func (g *generator) access(at operand) {
	if g.oneIn(2) {
		g.load(at, at.extent)
	} else {
		g.store(at, 1+g.random.Int64N(255))
	}
}

func (g *generator) accessSafely() {
	size := pick[int64](g, 1, 8, 8, 200, page+1)
	if g.oneIn(2) {
		g.load(g.somewhere(size, unix.PROT_READ), size)
	} else {
		g.store(g.somewhere(size, unix.PROT_WRITE), 1+g.random.Int64N(255))
	}
}

// runCode writes an instruction and runs it, as a compiler at run time does, but may forget to allow that.
func (g *generator) runCode() {
	const ret = 0xc3
	at := g.somewhere(1, unix.PROT_WRITE)
	if area(at.index) >= areaStack {
		return
	}
	g.store(at, ret)
	if g.early || !g.oneIn(4) {
		s, prot := span{area(at.index), at.value / page, 1}, pick(g, protRead, protReadWrite).or(protExec)
		g.add(call("mprotect", unix.SYS_MPROTECT, s.start(), number(page), prot))
		g.memory.set(s, prot.value)
	}
	g.add(act("jump", actJump, at))
}
