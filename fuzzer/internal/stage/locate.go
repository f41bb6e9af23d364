package stage

import (
	"encoding/binary"
	"slices"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/fuzzer/internal/mutate"
	"github.com/sieverw/sieverw/fuzzer/internal/queue"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/run/hooks"
)

const (
	// A value is worth locating if so many others are to be tried in its place, and it is at so many places.
	leastWanted, leastPlaces = 4, 3
	maxLocated               = 8   // values in one log
	locateRuns               = 128 // for all of them
	placesPerValue           = 64
)

// operandKey is a value on one side of a comparison.
type operandKey struct {
	site  uint32
	side  int
	value uint64
}

func keyOf(c *abi.Compare, side int) operandKey {
	return operandKey{c.Site, side, binary.LittleEndian.Uint64(bothWays(c, abi.OperandSize)[side].have)}
}

// sought is a value that a switch or a search through a table compares with many others, or that decides an obstacle.
type sought struct {
	operandKey
	visit  uint16 // the first at which it is compared
	wanted int
	places []int
}

// locate finds where such values come from, by changing each place that has their lowest byte. A small number is
// all over most inputs, and colouring cannot change one that decides a branch.
func (f *search) locate(log []abi.Compare, arm uint32) error {
	t, input := f.solver.tools, f.finder.Input
	var ids []hooks.ComparisonID
	var places []int
	list := f.worthLocating(log)
	for _, s := range list {
		ids, places = union(ids, []hooks.ComparisonID{hooks.ComparisonID(s.site)}), append(places, s.places...)
	}
	slices.Sort(places)
	places = slices.Compact(places)
	p := prober{t, queue.Origin{Parent: f.entry, Op: queue.Solve}, arm, t.allow(locateRuns)}
	logs, err := p.run(ids, len(places), func(buffer []byte, i int) []byte {
		return mutate.Edit{At: places[i], Size: 1, With: []byte{input[places[i]] ^ 1}}.Apply(buffer, input)
	})
	for _, s := range list {
		isChanged := func(c abi.Compare) bool {
			return c.Site == s.site && c.Visit == s.visit && ofNumbers(&c) && keyOf(&c, s.side) != s.operandKey
		}
		for _, at := range s.places {
			if i, _ := slices.BinarySearch(places, at); slices.ContainsFunc(logs[i], isChanged) {
				f.located[s.operandKey] = append(f.located[s.operandKey], at)
			}
		}
	}
	return unlessTimeUp(err)
}

func (f *search) worthLocating(log []abi.Compare) []*sought {
	var list []*sought
	byKey := map[operandKey]*sought{}
	for i := range log {
		c, site := &log[i], f.solver.tools.siteOf(&log[i])
		for side, o := range bothWays(c, int(c.Size)) {
			if !ofNumbers(c) || side == 1 && site.Constant || c.Visit >= visitsLogged {
				continue
			}
			key := keyOf(c, side)
			u := f.solver.urgencyFor(c, o.want, f.solver.urgencyOf(idOf(c)))
			if !u.allows(f.solver.tries[f.solver.hash(uint64(c.Site), o.want)]) {
				continue
			}
			if byKey[key] == nil {
				byKey[key] = &sought{operandKey: key, visit: c.Visit}
				list = append(list, byKey[key])
			}
			byKey[key].wanted++
			if u.closest || u.open && u.distance < cfg.Unresolved {
				byKey[key].wanted += leastWanted
			}
			if site.Cases {
				byKey[key].wanted += int(o.want[0])
			}
		}
	}
	list = slices.DeleteFunc(list, func(s *sought) bool {
		if s.wanted >= leastWanted {
			s.places = f.finder.Places(byte(s.value+f.solver.tools.Comparisons.At(hooks.ComparisonID(s.site)).Bias), placesPerValue)
		}
		return len(s.places) < leastPlaces
	})
	slices.SortStableFunc(list, func(a, b *sought) int { return b.wanted - a.wanted })
	return list[:min(len(list), maxLocated)]
}
