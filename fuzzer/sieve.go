package fuzzer

import (
	"slices"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/binary/target"
	"github.com/sieverw/sieverw/internal/campaign/record"
	"github.com/sieverw/sieverw/internal/campaign/share"
	"github.com/sieverw/sieverw/internal/run/hooks"
)

// sieve keeps the tripwires in step with the graph.
type sieve struct {
	graph           *cfg.Graph
	goals           []cfg.Target
	observed, sound *cfg.Analysis
	barred          []byte // by block: the abi.Arm bits of the sets that it is not in
	widened         []bool // by block: a run that reached a target passed through it, whatever the analysis says
	ownCounters     []int32
	hooks           hooks.Set // those of every run
	sites           []hooks.Block
	forks           []cfg.Node

	setsDiffer, pruning              bool
	soundOutdated, distancesOutdated bool
	retracing, stale                 bool
}

// turnKind says which tripwires a turn runs under.
type turnKind int

const (
	usualTurn turnKind = iota
	soundTurn
	unarmedTurn
	turnKinds
)

func (w *worker) arm(kind turnKind) uint32 {
	switch {
	case !w.directed() || w.state == stateInit || kind == unarmedTurn:
		return 0
	case w.Tripwires == Paper && w.state == stateFuzz:
		return abi.ArmObserved | abi.ArmAlways
	case w.Tripwires == Paper || !w.sound.Reachable:
		return 0
	case w.state == stateFuzz && kind == usualTurn:
		return abi.ArmObserved
	}
	return abi.ArmSound
}

// matters reports whether a counter's edge can come before a target under one of the sets.
func (w *worker) matters(counter uint32, set byte) bool {
	to, from := w.coverage.To[counter], w.coverage.From[counter]
	if w.state == stateExplore {
		set = abi.ArmSound
	}
	return to == cfg.NoNode || !w.pruning || w.barred[to]&set == 0 || from != cfg.NoNode && w.barred[from]&set == 0
}

func (w *worker) prepareSieve() {
	var own []target.Target
	for i, t := range w.targets {
		if w.aimsAt(i) {
			own = append(own, t)
		}
	}
	w.graph, w.goals = w.program.NewGraph(), target.Goals(own)
	w.barred, w.widened = make([]byte, w.graph.Blocks()), make([]bool, w.graph.Blocks())
	if w.uses(Frontier) {
		w.ownCounters = w.coverage.Own()
	}
	w.placeHooks()
}

// absorbEdges takes the edges that the last runs logged, and reports whether any was new.
func (w *worker) absorbEdges() (bool, error) {
	known := len(w.graph.Observed())
	changed, err := w.observe(w.executor.Edges())
	if added := w.graph.Observed()[known:]; changed {
		if w.postEdges(added); w.store != nil {
			w.store.Add(share.Bundle{Edges: record.EncodeEdges(added)})
		}
	}
	return changed, err
}

func (w *worker) observe(edges []cfg.Edge) (changed bool, err error) {
	outdated := false
	for _, edge := range edges {
		if w.graph.Observe(edge) {
			changed = true
			outdated = outdated || w.observed != nil && w.observed.Outdated(edge)
			w.soundOutdated = w.soundOutdated || w.sound != nil && w.sound.Outdated(edge)
		}
	}
	w.distancesOutdated = w.distancesOutdated || changed
	if outdated || w.soundOutdated {
		err = w.reanalyse()
	}
	return changed, err
}

// reanalyse runs Algorithm 1 on the graph as it now is, and moves the tripwires while the program waits.
func (w *worker) reanalyse() error {
	if !w.directed() {
		w.state = stateFuzz
		return nil
	}
	if w.observed != nil || len(w.graph.Observed()) > 0 {
		w.reanalyses++
	}
	w.observed = w.graph.Analyze(w.goals, cfg.ObservedView)
	if w.sound == nil || w.soundOutdated {
		w.sound, w.soundOutdated = w.graph.Analyze(w.goals, cfg.SoundView), false
	}
	w.pruning = w.uses(Relevance) && w.sound.Reachable
	first := w.observed.Reachable && w.state != stateFuzz
	if first {
		if w.state, w.weighAt = stateFuzz, 0; w.index == 0 && w.clock > turn {
			w.log("FUZZ: a path to the target is known")
		}
	}
	if n := w.observed.Unordered; n != cfg.NoNode && w.disarmed == "" {
		w.disarmed = w.program.Label(n) + " leads to the target and runs as a thread, a signal handler or a coroutine, so anything may come before it"
		w.log("tripwires are off: %s", w.disarmed)
	}
	if grew := w.applySets(); grew || first {
		w.forgetDropped()
		return w.retraceQueue(first)
	}
	return nil
}

// applySets writes the bitmaps and the hooks, and reports whether some block is no longer barred.
func (w *worker) applySets() (grew bool) {
	w.setsDiffer = false
	for i := range w.barred {
		n, bits := cfg.Node(i), byte(0)
		if !w.observed.Allowed(n) && !w.widened[n] {
			bits = abi.ArmObserved
			if !w.sound.Allowed(n) {
				bits |= abi.ArmSound
			}
		}
		grew, w.barred[n] = grew || w.barred[n]&^bits != 0, bits
		w.setsDiffer = w.setsDiffer || bits == abi.ArmObserved
	}
	w.tripwired = 0
	for _, m := range w.program.Modules {
		bitmap := w.executor.Bitmap(m)
		for f := range m.Funcs {
			if bitmap[f] = w.barred[w.graph.Node(m.Index, m.Funcs[f].Entry)]; uint32(bitmap[f])&w.arm(usualTurn) != 0 {
				w.tripwired++
			}
		}
	}
	w.placeHooks()
	return grew
}

// placeHooks patches in what depends on the targets.
func (w *worker) placeHooks() {
	w.hooks = hooks.ForTargets(w.targets)
	if w.uses(Values) {
		w.addValueHooks()
	}
	if w.directed() {
		// A child process goes its own way, so after a fork no order is known.
		for _, n := range w.forkSites() {
			w.hooks[n] = append(w.hooks[n], hooks.Hook{Kind: abi.HookDisarm})
		}
	}
	if w.uses(Frontier) && w.observed != nil {
		for _, n := range slices.Concat(w.observed.Frontier(), w.sound.Frontier()) {
			if w.barred[n] != 0 && !slices.ContainsFunc(w.hooks[n], func(h hooks.Hook) bool { return h.Kind == abi.HookFrontier }) {
				w.hooks[n] = append(w.hooks[n], hooks.Frontier(n, w.barred[n], w.ownCounters[n]))
			}
		}
	}
	w.sites = w.hooks.Blocks()
	w.executor.SetHooks(w.sites)
}

func (w *worker) forkSites() []cfg.Node {
	if w.forks == nil {
		w.forks = []cfg.Node{}
		for _, m := range w.program.Modules {
			for i := range m.Blocks {
				if m.Blocks[i].Traits&cfg.Forks != 0 {
					w.forks = append(w.forks, w.graph.Node(m.Index, cfg.BlockID(i)))
				}
			}
		}
	}
	return w.forks
}

// retraceQueue reruns the entries that ended at a tripwire which is now gone, or all of them.
func (w *worker) retraceQueue(all bool) error {
	if w.stale = true; w.retracing {
		return nil // the loop below goes round again
	}
	w.retracing = true
	defer func() { w.retracing = false }()
	for ; w.stale; all = false {
		w.stale = false
		for _, e := range w.entries {
			if !all && (e.trippedAt == cfg.NoNode || uint32(w.barred[e.trippedAt])&w.armFor(e) != 0) {
				continue
			} else if err := w.retrace(e); err != nil {
				return err
			}
		}
	}
	w.queue.Rerate()
	return nil
}

// retrace runs an entry under today's tripwires.
func (w *worker) retrace(e *entry) error {
	e.wide = e.wide && w.setsDiffer
	r, err := w.traceOne(e.Data, w.armFor(e), origin{parent: e, note: "op:rerun"})
	if err != nil {
		return err
	} else if r.Status > abi.StatusTripped {
		return w.review(r)
	}
	if changed, err := w.absorbEdges(); err != nil {
		return err
	} else if changed && r.Status == abi.StatusTripped {
		return w.retrace(e)
	}
	if e.reached && r.Status == abi.StatusTripped && r.Facts&abi.FactReached == 0 && w.uses(Shares) {
		w.widen(e)
		return nil
	}
	wasReached := e.reached
	if w.adopt(e, r); !wasReached {
		return w.noteReach(r)
	}
	return nil
}

// widen opens the tripwires on the way of an entry that reached a target although the analysis said that it could not.
func (w *worker) widen(e *entry) {
	for _, hit := range e.Trace {
		w.coverage.Visit(abi.Hit(hit).Counter(), func(n cfg.Node) bool {
			fresh := !w.widened[n]
			w.widened[n] = true
			return fresh
		})
	}
	w.widenings++
	w.applySets()
}

func (w *worker) armFor(e *entry) uint32 {
	if e.wide {
		return w.arm(soundTurn)
	}
	return w.arm(usualTurn)
}
