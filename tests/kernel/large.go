package kernel

import "golang.org/x/sys/unix"

// largeMoves act on ranges of many pages, which the snapshot treats in ways of their own.
var largeMoves = []move{
	{4, (*generator).mapLarge},
	{10, (*generator).changeLarge},
	{10, (*generator).accessLarge},
	{1, (*generator).exhaustMemory},
}

// largeAreas is few, so that steps meet.
const largeAreas = 2

func (g *generator) mapLarge() {
	to, pages := area(g.random.IntN(largeAreas)), pick[int64](g, 40, 300, 300, 600)
	prot := pick(g, protReadWrite, protReadWrite, protReadWrite, protNone)
	g.add(call("mmap", unix.SYS_MMAP, number(0), number(pages*page), prot, mapPrivate.or(mapAnonymous), number(none)).
		placing(to))
	g.memory.place(to, pages, prot.value)
	if prot.value != unix.PROT_NONE {
		g.store(address(to, pick(g, 0, pages/2, pages-1)*page, wordSize), 1)
	}
}

// largeSpan returns some quarters of a mapping, most often all four.
func (g *generator) largeSpan() span {
	const quarters = 4
	a := area(g.random.IntN(largeAreas))
	if g.memory.pages[a] < ownPages*quarters {
		g.mapLarge()
		a = g.memory.recent.area
	}
	quarter, first := g.memory.pages[a]/quarters, g.random.Int64N(quarters)
	if g.oneIn(2) {
		return span{a, 0, g.memory.pages[a]}
	}
	return span{a, first * quarter, (1 + g.random.Int64N(quarters-first)) * quarter}
}

func (g *generator) changeLarge() {
	s := g.largeSpan()
	if g.early {
		return
	}
	size, fixed := number(s.count*page), mapPrivate.or(mapAnonymous).or(mapFixed)
	g.add(pick(g,
		call("munmap", unix.SYS_MUNMAP, s.start(), size),
		call("mprotect", unix.SYS_MPROTECT, s.start(), size, pick(g, protNone, protNone, protRead, protReadWrite)),
		call("madvise", unix.SYS_MADVISE, s.start(), size, named("MADV_DONTNEED", unix.MADV_DONTNEED)),
		call("mmap", unix.SYS_MMAP, s.start(), size, protReadWrite, fixed, number(none)).placing(s.area)))
	g.memory.set(s, unix.PROT_NONE)
}

// accessLarge goes through system calls, so that the program outlives a page that it may not use.
func (g *generator) accessLarge() {
	s := g.largeSpan()
	at := address(s.area, pick(g, s.first, s.first+s.count/2, s.first+s.count-1)*page, wordSize)
	look := call("sigprocmask", unix.SYS_RT_SIGPROCMASK, number(unix.SIG_UNBLOCK), at, number(0), number(maskSize))
	write := call("uname", unix.SYS_UNAME, address(s.area, at.value, nameSize)).writing(outStructure, 0)
	if g.oneIn(3) && !g.early {
		g.load(at, wordSize)
		return
	}
	g.add(pick(g, look, write))
}

// exhaustMemory asks for more than the limit leaves, though for no more than the limit.
func (g *generator) exhaustMemory() {
	const most = memoryLimit - 64<<20
	if g.early {
		return
	}
	flags, more := mapPrivate.or(mapAnonymous), number(100<<20)
	g.add(call("mmap", unix.SYS_MMAP, number(0), number(most), protReadWrite, flags, number(none)).placing(largeAreas))
	g.add(call("mmap", unix.SYS_MMAP, number(0), more, protNone, flags, number(none)).placing(largeAreas + 1))
	all := address(largeAreas, 0, 0)
	g.add(pick(g,
		call("mmap", unix.SYS_MMAP, number(0), more, protReadWrite, flags, number(none)).placing(largeAreas+1),
		call("mprotect", unix.SYS_MPROTECT, address(largeAreas+1, 0, 0), more, protReadWrite),
		call("mremap", unix.SYS_MREMAP, all, number(most), more.plus(most), mayMove).placing(largeAreas),
		call("brk", unix.SYS_BRK, address(areaBreak, more.value, 0))))
	g.memory.place(largeAreas, 0, unix.PROT_NONE)
	g.memory.place(largeAreas+1, 0, unix.PROT_NONE)
	g.memory.recent = span{areaData, 0, 1}
}
