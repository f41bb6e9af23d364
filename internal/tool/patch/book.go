package patch

import (
	"math/bits"
	"regexp"
	"sync"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/fuzzer"
	"github.com/sieverw/sieverw/internal/binary/target"
	"github.com/sieverw/sieverw/internal/tool/patch/internal/behaviour"
)

// book owns the result while workers add to it. This file has its counts, and causes.go its differences.
type book struct {
	*job
	mutex sync.Mutex
	known behaviour.Known
	// suspects counts the suspicions of each sort, and spent the cost of examining them, in runs.
	suspects       map[sort]uint64
	spent, counted uint64
	told           map[string]bool
}

// sort is what suspicions of one cause are likely to share.
type sort struct {
	kind   Kind
	places [2][4]uint64
	rarest int // of the changes that it reaches
}

func newBook(j *job) *book {
	b := &book{job: j, known: behaviour.Known{}, suspects: map[sort]uint64{}, told: map[string]bool{}}
	for _, d := range j.result.Differences {
		b.learn(d)
	}
	b.markUnreachable()
	return b
}

// markUnreachable marks the changes that neither build has a way to.
func (b *book) markUnreachable() {
	mayRun := map[int]bool{}
	for side, subject := range b.subjects {
		hasWay := target.MayRun(subject.Program)
		for i, index := range b.changesOf(side) {
			if index != noChange && !mayRun[index] {
				mayRun[index] = hasWay(subject.Targets[i]) || target.Unreachable(subject.Program, subject.Targets[i]) == ""
			}
		}
	}
	for index, may := range mayRun {
		b.result.Changes[index].Unreachable = !may && !b.result.Changes[index].Reached
	}
}

func (b *book) lock() (unlock func()) {
	b.mutex.Lock()
	return b.mutex.Unlock
}

// routine matches the events of a campaign that the book tells in its own way.
var routine = regexp.MustCompile(`^(reached |resuming |crash: |hang: |FUZZ: |warning: diff:.* cannot be reached)`)

// relay passes a campaign's warning or advice on, unless an earlier campaign has given it.
func (b *book) relay(event string) {
	defer b.lock()()
	if !b.told[event] && !routine.MatchString(event) {
		b.told[event] = true
		b.log("%s", event)
	}
}

// changesOf gives the change that each target of a side's campaign stands for.
func (b *book) changesOf(side int) []int {
	subject := b.subjects[side]
	type place struct {
		module string
		addr   cfg.Addr
	}
	indexes := map[place]int{}
	for i, c := range b.result.Changes {
		indexes[place{c.Module, [2]cfg.Addr{c.OldAddr, c.Addr}[side]}] = i
	}
	changes := make([]int, len(subject.Targets))
	for i, t := range subject.Targets {
		changes[i] = noChange
		if len(t.Places) == 0 {
			continue
		}
		m, block := subject.Program.Locate(t.Places[0].Node)
		if c := b.coupleOf(side, m.Name); c != nil {
			if index, ok := indexes[place{nameOf(c.objects[current]), m.Funcs[m.Blocks[block].Func].Addr}]; ok {
				changes[i] = index
			}
		}
	}
	return changes
}

// takeStatus notes what a campaign has reached, and what is in its way. The new build's word counts most.
func (b *book) takeStatus(side int, status *fuzzer.Status) {
	defer b.lock()()
	for i, index := range b.changesOf(side) {
		if index == noChange || i >= len(status.Targets) {
			continue
		}
		c, t := b.result.Changes[index], status.Targets[i]
		if t.Reached {
			b.reach(c)
		} else if !c.Reached && !c.Unreachable && (side == current || c.Addr == 0) {
			c.Blocked = t.Blocked
		}
	}
}

func (b *book) reach(c *Change) {
	if !c.Reached {
		c.Reached, c.Unreachable, c.Blocked = true, false, nil
		b.log("reached %s", c.Label())
	}
}

// count takes in some comparisons, and returns the indexes of those to examine:
// the first of each sort, and ever fewer of the later ones, as far as a third of the work goes.
func (b *book) count(all []suspicion) (worth []int) {
	defer b.lock()()
	b.result.Compared += uint64(len(all))
	b.counted += uint64(len(all))
	for i, s := range all {
		own := sort{s.kind, s.places, noChange}
		for _, index := range s.reached {
			c := b.result.Changes[index]
			b.reach(c)
			c.Inputs++
			if s.kind == "" {
				c.agreed++
			}
			if !s.kind.isCrash() && (own.rarest == noChange || c.Inputs < b.result.Changes[own.rarest].Inputs) {
				own.rarest = index
			}
		}
		if s.kind == "" {
			continue
		}
		b.suspects[own]++
		if seen := b.suspects[own]; seen == 1 || bits.OnesCount64(seen) == 1 && 2*b.spent < b.counted {
			worth = append(worth, i)
		}
	}
	return worth
}

func (b *book) spend(runs int) {
	defer b.lock()()
	b.spent += uint64(runs)
}

func (b *book) mismatch(before, after []behaviour.Output) *behaviour.Mismatch {
	defer b.lock()()
	return b.known.Compare(before, after)
}

func (b *book) meets(goal fuzzer.Goal) bool {
	defer b.lock()()
	return b.result.Meets(goal)
}
