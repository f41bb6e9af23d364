package stage

import (
	"github.com/sieverw/sieverw/fuzzer/internal/mutate"
	"github.com/sieverw/sieverw/fuzzer/internal/queue"
	"github.com/sieverw/sieverw/fuzzer/internal/runner"
	"github.com/sieverw/sieverw/fuzzer/internal/schedule"
	"github.com/sieverw/sieverw/internal/run/sieve"
)

const (
	recodeShare = 0.05
	// recodeTries is how many seeds are asked whether the program knows an encoding.
	recodeTries = 4
)

// recode runs each text that has new code in the other encodings that the program knows. A reader often has code of its own for
// each, and no small change of a text gets there with its syntax whole.
type recode struct {
	tools *Tools
	time  timeShare
	known []mutate.Encoding
	asked int // seeds
	next  int // the index of the first entry that has not been looked at
}

func newRecode(t *Tools) *recode { return &recode{tools: t, time: timeShare{tools: t}} }

func (s *recode) Wants(*schedule.Turn) bool {
	t := s.tools
	for s.next < len(t.Queue.Entries) && !s.takes(t.Queue.Entries[s.next]) {
		s.next++
	}
	return t.Structure && t.Mutator.Parts == mutate.OnePart && s.next < len(t.Queue.Entries) && s.time.isWithin(recodeShare)
}

func (s *recode) takes(e *queue.Entry) bool {
	return e.Text && (s.isToAsk(e) || len(s.known) > 0 && len(e.Fresh) > 0)
}

func (s *recode) isToAsk(e *queue.Entry) bool {
	return e.Root == nil && len(s.known) == 0 && s.asked < recodeTries
}

// Run takes the entries in the order in which they came, whoever's turn it is.
func (s *recode) Run(turn *schedule.Turn) (err error) {
	defer s.time.measure()()
	t := s.tools
	for until := t.Clock.Now() + schedule.TurnTime; err == nil && t.Clock.Now() < until && s.Wants(turn); s.next++ {
		e := t.Queue.Entries[s.next]
		if s.isToAsk(e) {
			err = s.ask(e)
		}
		if err == nil && len(s.known) > 0 {
			write := func(buffer []byte, i int) []byte { return s.known[i].Append(buffer, e.Data) }
			_, err = t.try(mutants{len(s.known), t.Arm(sieve.Usual), queue.Origin{Parent: e, Op: queue.Recode}, from(0, write)})
		}
	}
	return err
}

// ask takes an encoding for known if the run of a seed in it hits most of what the seed does, and new code too.
// What a refusal runs is left for later: the first entries get the most time, and should be valid.
func (s *recode) ask(seed *queue.Entry) error {
	s.asked++
	t, own := s.tools, counterSetOf(seed.Hits())
	options := runner.Options{From: queue.Origin{Parent: seed, Op: queue.Recode}, Arm: t.Arm(sieve.Usual), Trace: true}
	for _, encoding := range mutate.Encodings {
		r, err := t.Runs.One(encoding.Append(make([]byte, 0, min(encoding.Room(seed.Data), t.MaxLen)), seed.Data), options)
		if err != nil {
			return err
		}
		if !r.Finished() {
			return t.checksums.admit([]*runner.Result{r})
		}
		if shared := own.countIn(r.Trace); 2*shared > own.size && shared < len(r.Trace) && (r.Tripped() || runner.Accepted(&r.Run) == seed.Accepted) {
			s.known = append(s.known, encoding)
		}
	}
	return nil
}
