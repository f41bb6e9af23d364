package stage

import (
	"slices"
	"sort"

	"github.com/sieverw/sieverw/fuzzer/internal/mutate"
	"github.com/sieverw/sieverw/fuzzer/internal/queue"
	"github.com/sieverw/sieverw/fuzzer/internal/runner"
	"github.com/sieverw/sieverw/fuzzer/internal/schedule"
	"github.com/sieverw/sieverw/internal/abi"
)

const (
	repairShare = 0.1
	// maxRepairWords is how many of the program's words are tried at one obstacle.
	maxRepairWords = 1024
)

// repair finds the place in a text at which its run gets to an obstacle, and tries each mark and each of the program's words there.
// A parser compares only the number of a token, so no operand shows what it wants.
// It does the same where new code gets to a target that is to be broken, and also repeats what stands there.
type repair struct {
	tools  *Tools
	time   timeShare
	met    map[abi.Counter]bool // obstacles
	echoed map[*queue.Entry]bool
}

func newRepair(t *Tools) *repair {
	return &repair{t, timeShare{tools: t}, map[abi.Counter]bool{}, map[*queue.Entry]bool{}}
}

func (s *repair) Wants(turn *schedule.Turn) bool {
	if !s.tools.Structure || !turn.Entry.Text || !s.time.isWithin(repairShare) {
		return false
	}
	return len(s.targetsOf(turn.Entry)) > 0 || atObstacle(turn) && !s.met[turn.Obstacle] && s.tools.Guide.IsChief(turn.Obstacle)
}

// targetsOf returns those at which an entry is still to be echoed.
func (s *repair) targetsOf(e *queue.Entry) []int {
	if s.tools.Breaking == nil || !e.Reached || len(e.Fresh) == 0 || s.echoed[e] {
		return nil
	}
	return s.tools.Breaking.In(e.Hits())
}

func (s *repair) Run(turn *schedule.Turn) error {
	defer s.time.measure()()
	t, e := s.tools, turn.Entry
	counter, targets := turn.Obstacle, s.targetsOf(e)
	if len(targets) > 0 {
		counter, s.echoed[e] = abi.Counter(targets[0]), true
	}
	isNew := !s.met[counter]
	s.met[counter] = true
	needed, err := s.bytesNeeded(turn, counter)
	if err != nil || needed == 0 {
		return err
	}
	e.Hot = append(e.Hot, needed)
	last, next := mutate.TokensAround(e.Data, needed)
	edits := slices.Concat(mutate.Repairs(next), mutate.Repairs(last))
	if len(targets) > 0 {
		edits = append(mutate.Echoes(e.Data, last), edits...)
	}
	if isNew {
		for _, word := range t.Words.Keywords(maxRepairWords) {
			edits = append(edits, mutate.WordFor(mutate.Span{Start: next.Start, End: next.Start}, word), mutate.WordFor(last, word))
		}
	}
	write := func(buffer []byte, i int) []byte { return edits[i].Apply(buffer, e.Data) }
	return t.tryFor(t.allow(len(edits)), mutants{len(edits), turn.Arm, queue.Origin{Parent: e, Op: queue.Repair}, from(0, write)})
}

// bytesNeeded finds by halving how much of a text its run needs, to hit a counter.
func (s *repair) bytesNeeded(turn *schedule.Turn, counter abi.Counter) (needed int, err error) {
	t, e := s.tools, turn.Entry
	v := variants{tools: t, entry: e, arm: turn.Arm, op: queue.Repair, passes: func(r *runner.Result) bool { return r.Trace.Has(counter) }}
	needed = sort.Search(len(e.Data), func(at int) bool {
		var passed []*runner.Result
		if err == nil {
			passed, err = v.tryAll(1, func(buffer []byte, _ int) []byte { return mutate.Blanked(e.Data, at).Apply(buffer, e.Data) }, t.allow(1))
		}
		return err != nil || passed[0] != nil
	})
	return needed, err
}
