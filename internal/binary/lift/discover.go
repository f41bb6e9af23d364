package lift

import (
	"cmp"
	"slices"
	"sort"

	"github.com/sieverw/sieverw/internal/amd64/x86"
	"github.com/sieverw/sieverw/internal/base/parallel"
	"github.com/sieverw/sieverw/internal/binary/image"
)

// role says what a reference suggests about the place that it names.
type role uint8

const (
	asFunction role = iota // a call, or a jump with the frame taken down
	asFragment             // any other jump, or falling off the end
	asNothing              // a reference from code that may be data
)

// discover explores units until no reference, pointer or gap leads to more code. The surest evidence goes first.
func (l *lifter) discover() {
	for l.effort.spend(len(l.bounds)) {
		batch := l.dirty
		l.dirty = nil
		parallel.Each(len(batch), func(e *explorer, i int) { e.explore(l, batch[i]) })
		for _, u := range batch {
			u.queued = false
		}
		// Calls go before jumps, so that a function which is also jumped to is not taken for a fragment.
		for _, wanted := range []role{asFunction, asFragment} {
			for _, u := range batch {
				for _, ref := range u.refs {
					if ref.role == wanted && !l.effort.exhausted() {
						l.place(u, ref.start, ref.role)
					}
				}
			}
			l.sortBounds()
		}
		if len(l.dirty) == 0 && !l.guess(l.pointedAt(), pointedAt) && !l.guess(l.gaps(), unreferenced) {
			return
		}
	}
}

func (l *lifter) enqueue(u *unit) {
	if !u.queued {
		u.queued = true
		l.dirty = append(l.dirty, u)
	}
}

// sortBounds files the parts added since the last call, and ends each open part where the next one starts.
func (l *lifter) sortBounds() {
	if l.sorted == len(l.bounds) {
		return
	}
	l.effort.spend(len(l.bounds))
	slices.SortFunc(l.bounds, func(a, b bound) int { return cmp.Compare(a.start, b.start) })
	l.sorted = len(l.bounds)
	for i, b := range l.bounds[:len(l.bounds)-1] {
		p, next := &b.unit.parts[b.part], l.bounds[i+1].start
		p.End = min(p.End, next)
		if p.reached > next {
			l.enqueue(b.unit)
		}
	}
}

// owner returns the part whose range holds addr, or nil.
func (l *lifter) owner(addr uint64) (*unit, *part) {
	i := sort.Search(l.sorted, func(i int) bool { return l.bounds[i].start > addr }) - 1
	if i >= 0 {
		if b := l.bounds[i]; b.unit.parts[b.part].Contains(addr) {
			return b.unit, &b.unit.parts[b.part]
		}
	}
	return nil, nil
}

// place makes sure that a block will start at s, to which from refers.
func (l *lifter) place(from *unit, s start, role role) {
	u, p := l.owner(s.addr)
	if u != nil && s.addr == u.entry {
		if from != nil && from.origin < u.origin {
			u.origin = from.origin
		}
		return
	}
	if !l.im.InText(s.addr) || l.started[s.addr] || u == nil && l.inPLT(s.addr) {
		return
	}
	if role == asFragment && l.called.has(s.addr) {
		role = asFunction
	}
	inside := u != nil && (p.FDE != nil || s.addr == p.Start || s.addr < p.reached && (role == asFragment || u == from))
	switch {
	case inside:
		l.effort.spend(len(u.side) + len(u.parts))
		if !slices.ContainsFunc(u.side, func(other start) bool { return other.addr == s.addr }) {
			u.side = append(u.side, start{s.addr, unknownHeight})
			if !u.hasBlock(s.addr) {
				l.enqueue(u)
			}
		}
		return
	case l.inPLT(s.addr):
		return
	case role == asFunction:
		origin := certain
		if from != nil {
			origin = from.origin
		}
		l.addUnit(l.openPart(start{addr: s.addr}), origin)
	default:
		from.parts = append(from.parts, l.openPart(s))
		l.bounds = append(l.bounds, bound{s.addr, from, len(from.parts) - 1})
		l.enqueue(from)
	}
	l.started[s.addr] = true
}

// unexplained reports whether addr is in code that no unit accounts for.
func (l *lifter) unexplained(addr uint64) bool {
	_, p := l.owner(addr)
	return (p == nil || p.FDE == nil && addr >= p.reached) && l.im.InText(addr) && !l.guessed[addr] && !l.inPLT(addr)
}

func (l *lifter) pointedAt() []uint64 {
	candidates := slices.Clone(l.stored)
	for _, u := range l.units {
		candidates = append(candidates, u.pointers...)
	}
	l.effort.spend(len(candidates))
	return newAddrSet(slices.DeleteFunc(candidates, func(addr uint64) bool { return !l.unexplained(addr) }))
}

// gaps returns the first byte that is not padding in each stretch of unexplained code.
func (l *lifter) gaps() []uint64 {
	var starts []uint64
	add := func(addr uint64) {
		if text, ok := l.im.TextRange(addr); ok {
			addr = l.skipPadding(addr, min(text.End, l.nextBound(addr)))
			if l.unexplained(addr) {
				starts = append(starts, addr)
			}
		}
	}
	for _, b := range l.bounds {
		if p := &b.unit.parts[b.part]; p.FDE != nil {
			add(p.End)
		} else {
			add(p.reached)
		}
	}
	for _, text := range l.im.Text {
		add(text.Start)
	}
	const stepsPerGap = 4
	l.effort.spend(stepsPerGap * (len(l.bounds) + len(l.im.Text)))
	return newAddrSet(starts)
}

// nextBound returns where the first part at or after addr starts.
func (l *lifter) nextBound(addr uint64) uint64 {
	if i := sort.Search(l.sorted, func(i int) bool { return l.bounds[i].start >= addr }); i < l.sorted {
		return l.bounds[i].start
	}
	return ^uint64(0)
}

// skipPadding returns the first address from start up to end that does not hold padding.
func (l *lifter) skipPadding(start, end uint64) uint64 {
	addr := start
	for code := l.im.At(addr); addr < end && len(code) > 0 && !l.effort.exhausted(); {
		size := paddingAt(addr, code)
		if size == 0 || addr+size > end {
			break
		}
		addr += size
		code = code[size:]
	}
	if addr-start > maxPadding {
		l.effort.spend(int(addr - start))
	}
	return addr
}

// maxPadding is the most that compilers leave between two pieces of code: they align to a cache line at most.
const maxPadding = 64

// paddingAt returns the size of the padding instruction or the zero that code starts with, or else 0.
// A lone zero at an aligned address may be the start of a function.
func paddingAt(addr uint64, code []byte) uint64 {
	if code[0] == 0 && (addr%functionAlignment != 0 || len(code) > 1 && code[1] == 0) {
		return 1
	}
	var in x86.Inst
	if in.Decode(code) && in.IsPadding() {
		return uint64(in.Len)
	}
	return 0
}

// fallsInto returns where control goes that runs off the end of a part.
func (l *lifter) fallsInto(end uint64) uint64 {
	return l.skipPadding(end, min(end+maxPadding, l.nextBound(end)))
}

// guess makes a unit of each candidate that looks like a function, and reports whether any did.
func (l *lifter) guess(candidates []uint64, origin origin) bool {
	if len(candidates) == 0 {
		return false
	}
	reads := l.reads()
	trials := make([]unit, len(candidates))
	parallel.Each(len(trials), func(e *explorer, i int) {
		p := l.openPart(start{addr: candidates[i]})
		p.End = min(p.End, l.nextBound(p.Start))
		trials[i] = unit{entry: p.Start, parts: []part{p}, origin: origin}
		e.explore(l, &trials[i])
	})
	covered := uint64(0)
	for i := range trials {
		t := &trials[i]
		if t.entry < covered {
			continue
		}
		l.guessed[t.entry] = true
		if l.plausible(t) && !reads.has(t.entry) {
			covered = t.parts[0].reached
			l.addUnit(t.parts[0], origin)
		}
	}
	l.sortBounds()
	return len(l.dirty) > 0
}

// refuteGuesses adds the guesses that have turned out to lie inside an instruction, and reports whether there are any.
// In a program at a fixed address, any number or short string may look like a pointer, and may be met before the code around it.
func (l *lifter) refuteGuesses(refuted map[uint64]bool) (found bool) {
	for _, u := range l.units {
		for _, addr := range u.cuts {
			other, _ := l.owner(addr)
			if other != nil && other.entry == addr && other.origin != certain && l.guessed[addr] && addr%functionAlignment != 0 {
				refuted[addr], found = true, true
			}
		}
	}
	return found
}

// plausible reports whether a trial unit is well formed and refers only to places where code can start.
func (l *lifter) plausible(u *unit) bool {
	if u.odd || l.skipPadding(u.entry, u.entry+functionAlignment) > u.entry {
		return false
	}
	for _, ref := range u.refs {
		other, p := l.owner(ref.addr)
		if !l.im.InText(ref.addr) || other != nil && ref.addr < p.reached && !other.hasBlock(ref.addr) {
			return false
		}
	}
	return true
}

// reads returns the addresses in code that instructions use as data.
func (l *lifter) reads() addrSet {
	var reads []uint64
	for _, u := range l.units {
		reads = append(reads, u.reads...)
	}
	l.effort.spend(len(reads))
	return newAddrSet(reads)
}

// extent is the code that a part is known to have.
func (p *part) extent() image.Range {
	if p.FDE != nil {
		return p.Range
	}
	return image.Range{Start: p.Start, End: max(p.Start, min(p.reached, p.End))}
}
