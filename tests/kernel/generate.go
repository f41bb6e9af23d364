package kernel

import (
	"math/rand/v2"
	"slices"

	"golang.org/x/sys/unix"
)

const (
	programsPerSession = 50
	maxMoves           = 14 // in a program or a prelude; a move is a step or a few
	// One program in wildShare, and one prelude, is wild: it may do what a snapshot is not expected to undo.
	wildShare = 8
)

// generator makes steps. It keeps a guess of the state that they lead to, so that most steps have something to act on.
// The guess may be wrong, which only makes a step fail, on both sides alike.
type generator struct {
	random   *rand.Rand
	subjects []subject
	stdin    bool
	wild     bool
	early    bool // the snapshot has not been taken
	steps    []step
	memory   memoryGuess
	files    [variables]fileKind
}

// move is a way to add a step or a few. Moves are drawn in proportion to their weights.
type move struct {
	weight int
	add    func(*generator)
}

// subject is what one program is about. Each of its moves comes from one of the lists.
type subject struct {
	name  string
	moves [][]move
}

// weighted repeats a subject as often as its weight says.
func weighted(name string, weight int, moves ...[]move) []subject {
	return slices.Repeat([]subject{{name, moves}}, weight)
}

var subjects = slices.Concat(
	weighted("contents", 2, contentMoves),
	weighted("pipes", 1, pipeMoves, streamMoves, streamMoves, waitMoves),
	weighted("event files", 1, eventFileMoves, eventFileMoves, streamMoves, waitMoves),
	weighted("epoll", 1, pipeMoves, eventFileMoves, streamMoves, epollMoves, epollMoves),
	weighted("watchers", 1, watcherMoves, watcherMoves, streamMoves, waitMoves, epollMoves),
	weighted("memory", 2, memoryMoves),
	weighted("files", 2, fileMoves),
	weighted("signals", 1, signalMoves, signalMoves, pendingMoves),
	weighted("mapped files", 2, memoryMoves, fileMoves),
	weighted("mixed", 1, memoryMoves, fileMoves, signalMoves),
	weighted("large mappings", 2, largeMoves, largeMoves, largeMoves, memoryMoves),
	weighted("process", 1, processMoves),
	weighted("sockets", 1, socketMoves, socketMoves, socketMoves, socketMoves, waitMoves, epollMoves),
	weighted("futexes", 1, futexMoves),
	weighted("threads and signals", 1, signalMoves, signalMoves, pendingMoves, threadSignalMoves),
	weighted("timers", 1, timerMoves, timerMoves, timerMoves, pendingMoves),
	weighted("tree", 2, treeMoves),
)

// newSession returns the same session for the same seed, index and subjects.
func newSession(seed, index uint64, subjects []subject) *session {
	g := generator{subjects: subjects, random: rand.New(rand.NewPCG(seed, index)), early: true, memory: firstMemory()}
	g.stdin = g.oneIn(2)
	s := &session{static: g.oneIn(2), fixedClock: g.oneIn(2), noKeys: g.oneIn(2), stdin: g.stdin}
	s.first = g.input()
	g.wild = g.oneIn(wildShare)
	g.addMoves(g.random.IntN(maxMoves))
	g.early, g.wild = false, false
	g.touchInput()
	s.prelude, g.steps = g.steps, nil
	for range programsPerSession {
		run := g
		run.wild = g.oneIn(wildShare)
		run.addMoves(1 + g.random.IntN(maxMoves))
		run.finish()
		s.programs = append(s.programs, program{g.input(), run.steps})
	}
	return s
}

// addMoves keeps to one subject more often than not, since steps on one subject act on each other's state.
func (g *generator) addMoves(count int) {
	moves := pick(g, g.subjects...).moves
	for range count {
		g.addMove(pick(g, moves...))
	}
}

func (g *generator) addMove(moves []move) {
	total := 0
	for _, m := range moves {
		total += m.weight
	}
	drawn := g.random.IntN(total)
	for _, m := range moves {
		if drawn < m.weight {
			m.add(g)
			return
		}
		drawn -= m.weight
	}
}

// touchInput ends a prelude. Any of these steps may be the one at which the snapshot is taken.
func (g *generator) touchInput() {
	input := number(0)
	if !g.stdin {
		if g.oneIn(4) {
			g.add(call("stat", unix.SYS_STAT, text("$INPUT"), g.buffer(statSize)).writing(outStat, 1))
		}
		input = g.open(text("$INPUT"), readOnly, inputFile)
	}
	if g.oneIn(2) {
		pick(g, g.read, g.seek, g.statDescriptor, g.duplicate, g.mapFile)(input)
	}
	g.add(call("pread", unix.SYS_PREAD64, input, g.buffer(1), number(1), number(0)).writing(outBytes, 1))
}

// finish ends a program with accesses that may fault, which earlier would have cut it short.
func (g *generator) finish() {
	for range g.random.IntN(3) {
		g.access(g.edge())
	}
}

func (g *generator) input() []byte {
	size := pick(g, 0, 1, 10, 100, 100, 1000, page-1, page, page+1, 2*page, 2*page+500)
	return pattern(size, byte(g.random.Uint32()))
}

func (g *generator) add(s step) { g.steps = append(g.steps, s) }

func (g *generator) oneIn(n int) bool { return g.random.IntN(n) == 0 }

// rarely reports whether to do something that may well leave the snapshot.
func (g *generator) rarely() bool { return g.wild && g.oneIn(3) }

// mistakenly reports whether to give an argument that the kernel refuses.
func (g *generator) mistakenly() bool { return g.oneIn(16) }

func pick[T any](g *generator, choices ...T) T { return choices[g.random.IntN(len(choices))] }

func (g *generator) numberOf(choices ...int64) operand { return number(pick(g, choices...)) }

// wildly makes a move that only wild programs make.
func wildly(add func(*generator)) func(*generator) {
	return func(g *generator) {
		if g.wild {
			add(g)
		}
	}
}
