package fuzzer

import (
	"slices"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/fuzzer/internal/agenda"
	"github.com/sieverw/sieverw/fuzzer/internal/finding"
	"github.com/sieverw/sieverw/fuzzer/internal/schedule"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/binary/target"
	"github.com/sieverw/sieverw/internal/run/hooks"
	"github.com/sieverw/sieverw/internal/run/sieve"
)

// method says what the options ask of each piece.
type method struct {
	options *Options
	subject *subject
	book    *finding.Book
}

func methodOf(c *campaign) method { return method{&c.options, c.subject, c.book} }

func (m method) mode() sieve.Mode {
	switch {
	case len(m.subject.targets) == 0 || m.options.Tripwires == Off:
		return sieve.Off
	case m.options.Tripwires == Paper:
		return sieve.Paper
	}
	return sieve.On
}

// uses reports whether a part of the search is at work.
func (m method) uses(part Part) bool {
	return !slices.Contains(m.options.Without, part) && (slices.Contains(engine, part) || m.mode() == sieve.On)
}

// engine lists the parts that serve every mode. The others are direction.
var engine = []Part{Solving, Tokens, Inference, Structure, Tripping}

func (m method) aimsAt(target int) bool { return m.options.aimsAt(target, len(m.subject.targets)) }

func (m method) aimed() []target.Target {
	var aimed []target.Target
	for i, t := range m.subject.targets {
		if m.aimsAt(i) || t.Ordered {
			aimed = append(aimed, t)
		}
	}
	return aimed
}

func (m method) sieveConfig(comparisons *hooks.Comparisons, plan *agenda.Agenda) sieve.Config {
	c := sieve.Config{
		Program: m.subject.program, Coverage: m.subject.coverage, Watched: m.subject.targets, Aimed: m.aimed(),
		Graph: m.subject.graph.Clone(), Mode: m.mode(), Idle: !m.uses(Tripping), Frontier: m.uses(Frontier), Reached: m.book.Reached,
	}
	if plan != nil {
		c.InHand = plan.Has
	}
	if m.uses(Distance) {
		c.Routes = m.subject.routes
	}
	if m.seeksValues() {
		c.Values = comparisons
	}
	return c
}

func (m method) foresees() bool { return m.uses(Forecast) }

func (m method) seeksValues() bool { return m.uses(Values) && m.options.StopOn != Reach }

// takesGroups reports whether many targets are taken a few at a time.
func (m method) takesGroups() bool { return m.uses(Groups) && !m.subject.targets[0].Ordered }

// breaking is a stage.Breaking.
type breaking struct {
	targets     []target.Target
	agenda      *agenda.Agenda
	comparisons *hooks.Comparisons
}

func (b breaking) In(trace abi.Trace) []int {
	return slices.DeleteFunc(target.In(trace, b.targets), func(i int) bool { return !b.agenda.Has(i) })
}

func (b breaking) Around(targets []int) (blocks []cfg.Node) {
	for _, i := range targets {
		for _, place := range b.targets[i].Places {
			blocks = append(blocks, b.comparisons.Around(place)...)
		}
	}
	return blocks
}

func (m method) depth() schedule.Depth {
	switch m.mode() {
	case sieve.Paper:
		return schedule.OnTheWay
	case sieve.On:
		return schedule.Later
	}
	return schedule.Never
}

// tokensMatterIn says which blocks' tokens are drawn most.
func (m method) tokensMatterIn(s *sieve.Sieve) func(cfg.Node) bool {
	if m.uses(Distance) {
		return s.MayPrecede
	}
	return func(cfg.Node) bool { return true }
}
