package fuzzer

import (
	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/fuzzer/internal/advice"
	"github.com/sieverw/sieverw/fuzzer/internal/agenda"
	"github.com/sieverw/sieverw/fuzzer/internal/bulk"
	"github.com/sieverw/sieverw/fuzzer/internal/clock"
	"github.com/sieverw/sieverw/fuzzer/internal/cover"
	"github.com/sieverw/sieverw/fuzzer/internal/exchange"
	"github.com/sieverw/sieverw/fuzzer/internal/finding"
	"github.com/sieverw/sieverw/fuzzer/internal/guide"
	"github.com/sieverw/sieverw/fuzzer/internal/motion"
	"github.com/sieverw/sieverw/fuzzer/internal/mutate"
	"github.com/sieverw/sieverw/fuzzer/internal/queue"
	"github.com/sieverw/sieverw/fuzzer/internal/review"
	"github.com/sieverw/sieverw/fuzzer/internal/runner"
	"github.com/sieverw/sieverw/fuzzer/internal/schedule"
	"github.com/sieverw/sieverw/fuzzer/internal/slow"
	"github.com/sieverw/sieverw/fuzzer/internal/stage"
	"github.com/sieverw/sieverw/fuzzer/internal/tokens"
	"github.com/sieverw/sieverw/fuzzer/internal/waypoints"
	"github.com/sieverw/sieverw/internal/run/hooks"
	"github.com/sieverw/sieverw/internal/run/sieve"
)

// search is the pieces of one worker. Each uses only those above it.
type search struct {
	clock       clock.Clock
	mutator     *mutate.Mutator
	queue       *queue.Queue
	files       *queueFiles
	cover       *cover.Map
	runs        *runner.Meter
	comparisons *hooks.Comparisons
	agenda      *agenda.Agenda // nil unless there are many targets
	sieve       *sieve.Sieve
	dictionary  *tokens.Dictionary
	waypoints   *waypoints.Finder
	motion      *motion.Record
	guide       *guide.Guide
	adviser     *advice.Adviser
	schedule    *schedule.Schedule
	examiner    *finding.Examiner
	crossCheck  *finding.CrossCheck
	auditor     *finding.Auditor
	reviewer    *review.Reviewer
	foresight   *foresight // nil unless there are likely tripwires
	slow        *slow.Lane
	stages      *stage.Table
}

// newSearch wires a worker's pieces together.
func newSearch(c *campaign, worker int, at *station, timer clock.Clock, random *mutate.Rand) *search {
	p, m := c.subject.program, methodOf(c)
	s := &search{clock: timer, files: newQueueFiles(c), queue: queue.New(int(p.Counters)), comparisons: hooks.NewComparisons(p)}
	s.mutator = &mutate.Mutator{
		Rand: random, Syntax: m.uses(Structure), Parts: partsOf(c.subject.form), Other: func() []byte { return s.queue.Draw(random) },
	}
	s.cover = cover.New(c.subject.coverage, p.Graph.Blocks(), cover.Virgin{All: at.executor.Virgin, Accepted: at.executor.Accepted}, c.total)
	s.runs = runner.NewMeter(at.runner, timer, c.budget, seedLimits(c.options.Timeout))
	s.sieve = sieve.New(m.sieveConfig(s.comparisons, s.addAgenda(c, m)))
	s.dictionary = tokens.New(s.mutator, c.subject.tokens)
	s.addDirection(c, m, worker)
	s.schedule = schedule.New(schedule.Config{
		Clock: timer, Queue: s.queue, Counters: int(p.Counters), Guide: s.guide, Tripwires: s.sieve,
		MeanLength: func() float64 { return s.runs.Stats().MeanLength }, Shares: m.uses(Shares), Depth: m.depth(),
	})
	s.examiner = finding.NewExaminer(finding.Config{
		Book: c.book, Clock: timer, Runs: s.runs, Judge: markedJudge{at.judge, c.subject.form},
		IsCrashExit: c.subject.crashExits.Has, IsQueued: s.cover.Has,
		Pace: finding.NewPace(timer, func() int { return len(s.queue.Entries) }, at.freeCore), OnReach: s.schedule.Reweigh,
		Prompt: at.prompt.opener(), Patient: at.patient.opener(),
		Review: func(results ...*runner.Result) error { return s.reviewer.Review(results...) }, // the one call upward
	})
	s.crossCheck = finding.NewCrossCheck(s.examiner)
	s.auditor = finding.NewAuditor(finding.AuditConfig{
		Examiner: s.examiner, Backlog: c.backlog, Snapshot: s.crossCheck, MaxLen: c.options.MaxLen, Log: c.teller.log,
		Arm: func() uint32 { return s.sieve.Arm(sieve.Usual) }, Decode: c.decode,
	})
	s.reviewer = review.New(review.Config{
		Runs: s.runs, Queue: s.queue, Cover: s.cover, Tripwires: s.sieve, Schedule: s.schedule, Oracle: s.examiner,
		Outbox: markedOutbox{exchange.Outbox{Worker: worker, Board: c.board, Store: c.store}, c.subject.form}, Files: s.files,
		OnAnalysis: func(change sieve.Change) { s.tellOf(change, c.teller, worker) }, Widen: m.uses(Shares), Seeds: worker == 0,
		OnCovered: s.dictionary.NoteCovered,
	})
	if m.foresees() {
		s.foresight = &foresight{search: s, coverage: c.subject.coverage}
	}
	gate := bulk.New(bulk.Config{
		Clock: timer, Runs: s.runs, Review: s.reviewer.Review, IsQueued: s.cover.Has, IsSuspect: s.examiner.Wants,
	})
	s.slow = slow.New(slow.Config{
		Clock: timer, Runs: s.runs, Review: gate.Review, IsQueued: s.cover.Has, Cuts: !c.options.repeats(),
	})
	tools := &stage.Tools{
		Clock: timer, Mutator: s.mutator, Runs: s.runs, Queue: s.queue, Reviewer: s.reviewer, Cover: s.cover, Guide: s.guide,
		Slow: s.slow, Admit: gate.Review, Comparisons: s.comparisons, Arm: s.sieve.Arm, Words: s.dictionary,
		Motion: s.motion, MaxLen: c.options.MaxLen, Solving: m.uses(Solving),
		Inference: m.uses(Solving) && m.uses(Inference), Structure: m.uses(Structure),
	}
	if m.seeksValues() {
		tools.Breaking = breaking{c.subject.targets, s.agenda, s.comparisons}
	}
	if watches := c.subject.watches(); watches != nil && worker == 0 {
		tools.Sites, tools.Watches = c.book, watches
	}
	s.stages = stage.NewTable(tools)
	s.runs.Apply(s.sieve.Plan())
	return s
}

// addAgenda adds the piece that calls upward: it reads the advice, and moves the tripwires and the weights.
func (s *search) addAgenda(c *campaign, m method) *agenda.Agenda {
	if !m.takesGroups() {
		return nil
	}
	places := make([]cfg.Node, len(c.subject.targets))
	for i, t := range c.subject.targets {
		places[i] = t.Places[0].Node
	}
	s.agenda = agenda.New(agenda.Config{
		Clock: s.clock, Places: places, Aims: m.aimsAt, Reached: c.book.Reached, AfterReach: c.options.StopOn != Reach,
		FunctionOf: c.subject.graph.Entry,
		Blocked: func(now bool) []*advice.Blocked {
			if now {
				s.adviser.Renew()
			}
			return s.adviser.Blocked()
		},
		OnChange: func() error {
			s.runs.Apply(s.sieve.Plan())
			s.schedule.ReweighNow()
			return s.foresight.renew()
		},
	})
	return s.agenda
}

// addDirection adds the pieces that know where the targets are.
func (s *search) addDirection(c *campaign, m method, worker int) {
	p, graph := c.subject.program, s.sieve.Graph()
	s.waypoints = waypoints.New(waypoints.Config{
		Blocks: graph.Blocks(), Model: c.subject.pointers, Observed: graph.Observed, Cover: s.cover, Clock: s.clock,
	})
	s.motion = motion.New(s.clock)
	s.guide = guide.New(guide.Config{
		Steers: m.uses(Distance), Program: p, Coverage: c.subject.coverage, Graph: graph,
		Targets: c.subject.targets, Routes: c.subject.routes, Aims: m.aimsAt, Reached: c.book.Reached, AfterReach: c.options.StopOn != Reach,
		Agenda: s.agenda, Clock: s.clock, Cover: s.cover, Queue: s.queue, Dictionary: s.dictionary, Waypoints: s.waypoints, Motion: s.motion,
		OnProgress: func() { s.runs.Apply(s.sieve.Plan()) }, // a target that is reached gets value hooks
	})
	advised := advice.Config{
		Program: p, Graph: graph, Routes: c.subject.routes, Reached: c.book.Reached, Seconds: c.seconds,
		Hints: func() map[cfg.Node][]cfg.Node { return s.waypoints.Hints().Next },
		Clock: s.clock, Cover: s.cover, Queue: s.queue, Motion: s.motion,
	}
	if worker == 0 || s.agenda != nil { // the status shows the first one's advice
		advised.Targets = c.subject.targets
	}
	s.adviser = advice.New(advised)
}

func (s *search) tellOf(change sieve.Change, tell *teller, worker int) {
	if change.PathFound && worker == 0 && s.schedule.Fuzzed() > 0 {
		tell.log("FUZZ: a path to the target is known")
	}
	if change.Disarmed {
		tell.log("tripwires are off: %s", s.sieve.Summary().Disarmed)
	}
}
