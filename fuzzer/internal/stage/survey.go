package stage

import (
	"cmp"
	"slices"

	"github.com/sieverw/sieverw/fuzzer/internal/mutate"
	"github.com/sieverw/sieverw/fuzzer/internal/queue"
	"github.com/sieverw/sieverw/fuzzer/internal/runner"
	"github.com/sieverw/sieverw/fuzzer/internal/schedule"
	"github.com/sieverw/sieverw/internal/run/sieve"
)

const (
	surveyShare = 0.05
	surveyRuns  = 1200
	// surveyRounds bounds the chain of fields that hold only once others follow.
	surveyRounds = 4
	// surveyStep is how many bytes are inserted. It keeps what follows aligned.
	surveyStep = 8
	// A field is found if the insertion leaves lost at most one part in mendedParts of what its change alone loses.
	mendedParts = 4
)

// surveyor finds the lengths, offsets and counts of entries. A number is one if raising it loses coverage,
// and inserting as much where its region would end brings that back.
type surveyor struct {
	tools *Tools
	time  timeShare
	done  map[*queue.Entry]bool
}

func newSurveyor(t *Tools) *surveyor {
	return &surveyor{t, timeShare{tools: t}, map[*queue.Entry]bool{}}
}

// Wants takes a seed, and an entry that has come to new code or to an obstacle with few of its parent's fields.
func (s *surveyor) Wants(turn *schedule.Turn) bool {
	e := turn.Entry
	isWorthIt := e.Root == nil || (len(e.Fresh) > 0 || atObstacle(turn)) && 2*len(e.Layout) <= len(e.Root.Layout)
	return isWorthIt && s.lacks(e) && s.time.isWithin(surveyShare)
}

func (s *surveyor) lacks(e *queue.Entry) bool { return s.tools.Structure && !e.Text && !s.done[e] }

func (s *surveyor) Run(turn *schedule.Turn) error {
	defer s.time.measure()()
	return s.survey(turn.Entry, turn.Arm)
}

func (s *surveyor) survey(e *queue.Entry, arm uint32) error {
	t := s.tools
	s.done[e] = true
	run, err := t.runAsItIs(e, arm)
	if err != nil || !run.Finished() {
		return err
	}
	v := variants{tools: t, entry: e, arm: arm, op: queue.Survey, passes: (*runner.Result).Finished}
	one := &survey{variants: v, own: counterSetOf(run.Trace), end: t.allow(surveyRuns)}
	guesses, err := one.guess()
	for round, known := 0, -1; err == nil && round < surveyRounds && known < len(one.found); round++ {
		known = len(one.found)
		guesses, err = one.test(guesses)
	}
	if err == nil && len(one.found) == 0 && e.Accepted {
		err = one.findTiling()
	}
	if len(one.found) > 0 {
		t.Queue.SetLayout(e, one.found.WithChains(e.Data))
	}
	return err
}

// survey is the work on one entry.
type survey struct {
	variants
	own   counterSet
	end   deadline
	found mutate.Layout
}

// guess is some fields whose regions end at one place, and how many counters the change of the first alone loses.
type guess struct {
	fields mutate.Layout
	loses  int
}

// losses returns how many of the entry's counters each of some variants does not hit.
func (s *survey) losses(count int, write func([]byte, int) []byte) ([]int, error) {
	results, err := s.tryAll(count, write, s.end)
	losses := slices.Repeat([]int{s.own.size}, count)
	for i, r := range results {
		if r != nil {
			losses[i] -= s.own.countIn(r.Trace)
		}
	}
	return losses, err
}

// guess returns the regions that the numbers which matter may have: each by itself, and then those that end alike
// together, since a reader may check them all at once.
func (s *survey) guess() ([]guess, error) {
	data := s.entry.Data
	numbers := mutate.SmallNumbers(data)
	losses, err := s.losses(len(numbers), func(buffer []byte, i int) []byte { return numbers[i].Plus(data, surveyStep).Apply(buffer, data) })
	var guesses []guess
	for i, number := range numbers {
		for _, f := range number.Readings(data) {
			if losses[i] > 0 {
				guesses = append(guesses, guess{mutate.Layout{f}, losses[i]})
			}
		}
	}
	byEnd := func(a, b guess) int { return cmp.Compare(b.fields[0].End(data), a.fields[0].End(data)) }
	slices.SortStableFunc(guesses, byEnd)
	for rest := guesses; len(rest) > 0; {
		together := guess{loses: rest[0].loses}
		for first := rest[0]; len(rest) > 0 && byEnd(first, rest[0]) == 0; rest = rest[1:] {
			if f := rest[0].fields[0]; f.Unit == 1 {
				together.fields = append(together.fields, f)
			}
		}
		if len(together.fields) > 1 {
			guesses = append(guesses, together)
		}
	}
	return guesses, err
}

// test takes in the guesses that hold while the known fields follow. It returns the others that may do so once these follow too.
func (s *survey) test(guesses []guess) ([]guess, error) {
	data, known := s.entry.Data, len(s.found)
	losses, err := s.losses(len(guesses), func(buffer []byte, i int) []byte {
		f := guesses[i].fields[0]
		units := 1 // record
		if f.Unit == 1 {
			units = surveyStep
		}
		growth, _ := f.Growth(data, units)
		return s.found[:known].With(guesses[i].fields).Apply(buffer, data, growth)
	})
	var failed []guess
	for i, g := range guesses {
		if losses[i] <= g.loses/mendedParts {
			s.found = s.found.With(g.fields)
		} else {
			failed = append(failed, g)
		}
	}
	return slices.DeleteFunc(failed, func(g guess) bool {
		end := g.fields[0].End(data)
		isMoved := func(f mutate.Field) bool { return f.Start <= end && end <= f.End(data) }
		return len(s.found.With(g.fields)) == len(s.found) || !slices.ContainsFunc(s.found[known:], isMoved)
	}), err
}

// findTiling takes the first list of chunks that fills the entry, if the program accepts it without its last, but not with a part of that.
func (s *survey) findTiling() error {
	const mostTried = 32
	data, lists := s.entry.Data, mutate.Tilings(s.entry.Data)
	lists = lists[:min(len(lists), mostTried)]
	whole := s.variants
	whole.arm = s.tools.Arm(sieve.Unarmed)
	whole.passes = func(r *runner.Result) bool { return runner.Accepted(&r.Run) }
	accepted, err := whole.tryAll(2*len(lists), func(buffer []byte, i int) []byte {
		list := lists[i/2]
		cut := list[len(list)-2].End(data) + i%2
		return mutate.Edit{At: cut, Size: len(data) - cut}.Apply(buffer, data)
	}, s.tools.allow(surveyRuns))
	for i := 0; i < len(accepted); i += 2 {
		if accepted[i] != nil && accepted[i+1] == nil {
			s.found = lists[i/2].WithNested(data)
			break
		}
	}
	return err
}
