package replay

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/sieverw/sieverw/internal/base/hexview"
	"github.com/sieverw/sieverw/internal/run/control"
	"github.com/sieverw/sieverw/internal/run/trace"
	"github.com/sieverw/sieverw/internal/tool/severity"
)

// Each of the steps on one group gets stepTime. Only a slow or a large input needs it all.
const stepTime = 2 * time.Second

// Assessment says how bad a crash is, and which bytes make it.
type Assessment struct {
	Severity severity.Rank `json:"severity"`
	Reason   string        `json:"reason"`
	// Steered says that a change of the input was seen to move the bad address.
	Steered bool `json:"controls_address"`
	// Bytes are the offsets in the first input that cannot be changed without losing the crash.
	Bytes     []int     `json:"bytes"`
	Partial   bool      `json:"bytes_partial,omitempty"` // there was no time to try them all
	Minimized *Specimen `json:"minimized,omitempty"`
	Warning   string    `json:"warning,omitempty"`
}

// Control says in words whether the input controls the bad address.
func (a Assessment) Control() string {
	if a.Steered {
		return "the input controls the address"
	}
	return "no change of the input was seen to move the address"
}

// Specimen is a minimised input, with the offsets that matter in it.
type Specimen struct {
	Data     []byte `json:"base64"`
	Needed   []int  `json:"bytes"`
	Bounded  []int  `json:"bounded_bytes"`  // some changes lose the crash
	Steering []int  `json:"steering_bytes"` // they move the address
}

// Marks gives a hex view its marks.
func (s *Specimen) Marks() hexview.Marks {
	marks := hexview.Marks{}
	for mark, places := range [...][]int{hexview.Bounded: s.Bounded, hexview.Steering: s.Steering, hexview.Needed: s.Needed} {
		for _, at := range places {
			marks[at] = hexview.Mark(mark)
		}
	}
	return marks
}

// assess takes an input of a crash. If the session's own build survives that, only the crash itself is gone by.
func (s *Session) assess(ctx context.Context, crash *trace.Crash, input []byte) (a Assessment, err error) {
	a.Bytes = []int{}
	evidence := severity.Evidence{Crash: crash}
	like, err := s.likenessOf(ctx, input)
	if err == nil && like.crash != nil {
		like.targets = nil
		like.study(input, &a)
		evidence.Steered = a.Steered
		evidence.Risk, evidence.Copies, err = s.riskAtCrash(crash, input)
		err = cmp.Or(like.err, err)
	}
	a.Severity, a.Reason = severity.Of(evidence)
	if err != nil {
		return a, err
	}
	makes, err := s.MakesCommand(input)
	if makes {
		a.Warning = control.CommandWarning
	}
	return a, err
}

func (l *likeness) study(input []byte, a *Assessment) {
	whole := l.ctx
	step := func(work func()) {
		ctx, cancel := context.WithTimeout(whole, stepTime)
		defer cancel()
		l.ctx = ctx
		work()
	}
	small := &Specimen{}
	step(func() { a.Bytes, a.Partial = append(a.Bytes, l.needed(input, placesOf(input))...), l.isOver() })
	step(func() { small.Data = l.shrink(input, func(int) {}) })
	step(func() {
		small.Needed = append([]int{}, l.needed(small.Data, placesOf(small.Data))...)
		small.Bounded = append([]int{}, l.bounded(small.Data, small.Needed)...)
	})
	step(func() {
		var places []int
		a.Steered, places = l.steering(small.Data, small.Needed)
		small.Steering = append([]int{}, places...)
	})
	if !a.Steered { // the least input may only just get to the pointer
		step(func() { a.Steered, _ = l.steering(input, a.Bytes) })
	}
	const largestShown = 64 << 10
	if len(small.Data) <= largestShown {
		a.Minimized = small
	}
}

// allocationSite is the same for errors on blocks that one place has allocated, and "" for other crashes.
// It takes two frames, as the first is often a program's own wrapper.
func allocationSite(crash *trace.Crash) (site string) {
	if crash.Heap == nil {
		return ""
	}
	for _, frame := range crash.Heap.Allocated[:min(len(crash.Heap.Allocated), 2)] {
		site += ", from " + frame.String()
	}
	return strings.TrimPrefix(site, ", from ")
}

// sortGroups puts the worst first. Those on the blocks of one site follow the worst of them.
func sortGroups(groups []*Group) []*Group {
	slices.SortStableFunc(groups, func(a, b *Group) int {
		return cmp.Or(severity.Compare(b.Severity, a.Severity), len(b.Reached)-len(a.Reached))
	})
	sorted := make([]*Group, 0, len(groups))
	for _, first := range groups {
		for _, g := range groups {
			if (g == first || g.AllocationSite != "" && g.AllocationSite == first.AllocationSite) && !slices.Contains(sorted, g) {
				sorted = append(sorted, g)
			}
		}
	}
	return sorted
}
