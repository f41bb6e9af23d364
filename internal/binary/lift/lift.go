// Package lift recovers functions, blocks and edges from an ELF image, with no need for symbols.
package lift

import (
	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/amd64/x86"
	"github.com/sieverw/sieverw/internal/binary/eh"
	"github.com/sieverw/sieverw/internal/binary/image"
	"maps"
)

// Program is a module's graph, and what a rewriter must know besides.
type Program struct {
	*cfg.Module
	Image   *image.Image
	Frames  []eh.FDE
	Details []Detail    // by function
	LiveIn  []x86.Flags // by block: the flags that may be read before they are written
	LiveOut []x86.Flags
}

// Part is one stretch of a function's code: its main part, or a cold fragment.
type Part struct {
	image.Range
	FDE  *eh.FDE  // nil if the part has no unwind data
	LSDA *eh.LSDA // nil if it has no exception table
}

// Table is a jump table.
type Table struct {
	Addr     uint64
	Load     uint64      // the instruction that reads it
	Jump     cfg.BlockID // the block that jumps by it
	Relative bool        // entries are 32-bit distances from Addr, not addresses
	Targets  []uint64    // all that may belong to it; the surplus does no harm
	cases    int         // how many of them are believed
}

// Detail holds the facts about a function that are not part of the graph.
type Detail struct {
	Parts  []Part
	Tables []*Table
	Labels []uint64 // where a computed jump is known to land
	Leave  string   // why it is not safe to copy, or ""

	// Room is how many bytes from the entry on are dead once the entry jumps to a copy.
	Room       uint64
	ReadAsData bool // the program reads those bytes
	Guessed    bool // only a pointer, or nothing at all, says that it is code
	Conforms   bool // unwind data shows that it is entered as the ABI says
	HasCalls   bool
}

// Lift recovers the program in im. shared says whether another module may hold a pointer to an exported symbol.
func Lift(im *image.Image, name string, shared func(symbol string) bool) (*Program, error) {
	const mostRounds = 4
	refuted := map[uint64]bool{}
	for round := 1; ; round++ {
		l := newLifter(im, name, shared)
		maps.Copy(l.guessed, refuted)
		p, err := l.lift()
		if err != nil || !l.refuteGuesses(refuted) || round == mostRounds {
			return p, err
		}
	}
}

func newLifter(im *image.Image, name string, shared func(string) bool) *lifter {
	l := &lifter{im: im, name: name, shared: shared, started: map[uint64]bool{}, guessed: map[uint64]bool{}}
	l.effort.allow(im)
	return l
}

func (l *lifter) lift() (*Program, error) {
	var err error
	l.frames, err = eh.Frames(l.im)
	if err != nil {
		return nil, err
	}
	l.findPLT()
	l.survey()
	l.findMain()
	l.findPascalMain()
	l.groupFrames()
	l.addKnownStarts()
	p := l.findGraph()
	if p != nil {
		l.describe(p)
		l.findLiveFlags(p)
	}
	if l.effort.exhausted() {
		return nil, errTangled
	}
	return p, nil
}

// findGraph looks for code until no more calls turn out never to return. It returns nil if the effort runs out.
func (l *lifter) findGraph() *Program {
	for {
		l.discover()
		if l.effort.exhausted() {
			return nil
		}
		p := l.assemble()
		if !l.cutAfterEndlessCalls(p) {
			return p
		}
		const stepsPerBlock = 8 // to assemble it again
		l.effort.spend(stepsPerBlock * len(p.Blocks))
	}
}

type lifter struct {
	im     *image.Image
	name   string
	shared func(string) bool
	frames []eh.FDE
	plt    []image.Range // in order
	effort effort

	surveyed
	main       uint64
	startHooks []uint64 // what the C library is handed besides main: an older one's init, or Free Pascal's stub

	units     []*unit
	functions []*unit // the units that have code, by id
	bounds    []bound // every part, in order of address
	sorted    int     // how many of them are in order yet
	dirty     []*unit
	// A part is started, and a guess made, at most once at any address, which is why discovery ends.
	started, guessed map[uint64]bool
	endless          map[uint64]bool // functions that never return
}

// functionAlignment is what compilers give to a function's entry.
const functionAlignment = 16

// wordSize is the size of a pointer, and of a slot on the stack.
const wordSize = 8

// origin says how sure it is that a unit is a function.
type origin uint8

const (
	certain      origin = iota // unwind data, a symbol, a call or a jump
	pointedAt                  // a pointer to it exists
	unreferenced               // it fills a gap
)

// unit is a function while it is being found.
type unit struct {
	id     cfg.FuncID // -1 if it turned out to have no code
	entry  uint64
	parts  []part
	origin origin
	side   []start // other places where control comes in
	queued bool
	explored
}

type part struct {
	Part
	reached uint64 // the end of the code found in it
	height  height // of the stack at its start
}

type bound struct {
	start uint64
	unit  *unit
	part  int
}

func (u *unit) framed() bool { return u.parts[0].FDE != nil }

func (u *unit) partAt(addr uint64) int {
	for i := range u.parts {
		if u.parts[i].Contains(addr) {
			return i
		}
	}
	return -1
}
