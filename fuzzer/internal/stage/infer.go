package stage

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/sieverw/sieverw/fuzzer/internal/infer"
	"github.com/sieverw/sieverw/fuzzer/internal/queue"
	"github.com/sieverw/sieverw/fuzzer/internal/schedule"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/run/hooks"
)

const (
	minInferShare, maxInferShare = 0.03, 0.15
	minObstacleShare             = 0.05
	// The time of so many runs goes to one entry: for the code that it was the first to run, and at an obstacle.
	inferRuns, thoroughRuns = 1000, 8000
	maxQuestions            = 16
	// inquiriesPerObstacle is how many entries are asked about one, and as many again each time that its entries double.
	inquiriesPerObstacle = 3
	// maxWantedCases leaves a larger switch to the trying of each value of a byte.
	maxWantedCases = 32
)

// inference has package infer pass the open comparisons at an entry's obstacle, and in the code that it was the first to run.
type inference struct {
	tools       *Tools
	time, aimed timeShare // for new code, and at obstacles
	begun       map[*queue.Entry]bool
	asked       map[*queue.Entry]inquiry // its last
	entries     map[abi.Counter]int      // by obstacle: how many have come to it
}

// inquiry says at which obstacle an entry was asked about, and when.
type inquiry struct {
	obstacle abi.Counter
	at       time.Duration
}

func newInference(t *Tools) *inference {
	return &inference{
		tools: t, time: timeShare{tools: t}, aimed: timeShare{tools: t},
		begun: map[*queue.Entry]bool{}, asked: map[*queue.Entry]inquiry{}, entries: map[abi.Counter]int{},
	}
}

// isDueAtObstacle also holds for an old one, once the campaign is twice as old. The probes are random, and there is more time then.
func (s *inference) isDueAtObstacle(turn *schedule.Turn) bool {
	last := s.asked[turn.Entry]
	isDue := atObstacle(turn) && (last.obstacle != turn.Obstacle || s.tools.Clock.Now() > 2*last.at+headStart)
	return isDue && s.aimed.isWithin(s.aimed.earned(minObstacleShare, maxInferShare))
}

func (s *inference) Wants(turn *schedule.Turn) bool {
	e := turn.Entry
	isNew := len(e.Fresh) > 0 && !s.begun[e] && s.time.isWithin(s.time.earned(minInferShare, maxInferShare))
	return s.tools.Inference && (isNew || s.isDueAtObstacle(turn))
}

func (s *inference) Run(turn *schedule.Turn) error {
	t, e := s.tools, turn.Entry
	blocks, runs, thorough := e.Fresh, inferRuns, s.isDueAtObstacle(turn)
	if thorough {
		defer s.aimed.measure()()
		if s.asked[e].obstacle != turn.Obstacle {
			s.entries[turn.Obstacle]++
		}
		s.asked[e] = inquiry{turn.Obstacle, t.Clock.Now()}
		if count := s.entries[turn.Obstacle]; count > inquiriesPerObstacle && !t.Mutator.OneIn(count/inquiriesPerObstacle+1) {
			return nil
		}
		blocks, runs = t.blocksAt(turn.Obstacle), thoroughRuns
	} else {
		defer s.time.measure()()
		s.begun[e] = true
	}
	ids := t.comparisonsIn(blocks, t.isOpen)
	if len(ids) == 0 {
		return nil
	}
	p := prober{t, queue.Origin{Parent: e, Op: queue.Infer}, turn.Arm, t.allow(runs)}
	log, err := p.logOwn(ids)
	if err != nil {
		return unlessTimeUp(err)
	}
	questions := t.questionsOn(log, thorough || len(ids) == 1)
	err = infer.Inquiry{Program: p, Rand: t.Mutator.Rand, Input: e.Data, Text: e.Text}.Solve(questions)
	t.noteBytes(e, questions)
	return unlessTimeUp(err)
}

// questionsOn asks about the last visit to each comparison of a log, where a check has most likely failed, and the first.
func (t *Tools) questionsOn(log []abi.Compare, thorough bool) []*infer.Question {
	var questions []*infer.Question
	ask := func(c abi.Compare) {
		isAsked := func(q *infer.Question) bool { return q.Seen.Site == c.Site && q.Seen.A == c.A && q.Seen.B == c.B }
		if site := t.siteOf(&c); len(questions) < maxQuestions && !slices.ContainsFunc(questions, isAsked) {
			questions = append(questions, &infer.Question{Seen: c, Wanted: wantedAt(site, &c), Thorough: thorough && !site.Cases})
		}
	}
	met := map[uint32]bool{}
	for _, c := range slices.Backward(log) {
		if !met[c.Site] {
			met[c.Site] = true
			ask(c)
		}
	}
	for _, c := range log {
		if c.Visit == 0 {
			ask(c)
		}
	}
	return questions
}

// wantedAt returns the values of A - B that send a branch its other way. Where any change does, the probes make one.
func wantedAt(site *hooks.Comparison, c *abi.Compare) []uint64 {
	const minusOne = ^uint64(0)
	a, b := binary.LittleEndian.Uint64(c.A[:]), binary.LittleEndian.Uint64(c.B[:])
	switch {
	case site.Kind == hooks.Tested || site.Kind == hooks.Zero && a == anAddress:
		return nil
	case site.Cases && b < maxWantedCases:
		var wanted []uint64
		for i := range b + 1 {
			wanted = append(wanted, i-b)
		}
		return wanted
	case !site.Ordered && a == b:
		return nil
	case !site.Ordered:
		return []uint64{0}
	}
	return []uint64{0, 1, minusOne}
}

// noteBytes notes which comparisons the input moves, and has havoc change the bytes that do it.
func (t *Tools) noteBytes(e *queue.Entry, questions []*infer.Question) {
	const fewBytes = 8 // more are no field
	for _, q := range questions {
		if q.Varies {
			t.Motion.NoteMoved(t.siteOf(&q.Seen).Node)
		}
		if len(q.Bytes) <= fewBytes {
			e.Hot = append(e.Hot, q.Bytes...)
		}
	}
}
