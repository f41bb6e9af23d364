package stage

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/sieverw/sieverw/fuzzer/internal/mutate"
	"github.com/sieverw/sieverw/fuzzer/internal/queue"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/run/hooks"
)

// A lookup is a comparison that sets one number against many others, as a search through a table of formats or keywords does.

const (
	leastLookedUp    = 8 // records
	recordsPerLookup = 512
	maxLookups       = 8 // of one log
	// The time of firstByteRuns goes to those lookups of one entry which compare only a first byte.
	firstByteRuns = 1024
)

// lookup is the records of one, in order.
type lookup []abi.Compare

func (l lookup) id() hooks.ComparisonID { return idOf(&l[0]) }

// lookupsIn returns those of a log, the longest first.
func (t *Tools) lookupsIn(log []abi.Compare) (lookups []lookup) {
	indexes := map[uint32]int{}
	for i := range log {
		c := &log[i]
		if site := t.siteOf(c); site.Constant || site.Ordered || !ofNumbers(c) {
			continue
		}
		if _, known := indexes[c.Site]; !known {
			indexes[c.Site], lookups = len(lookups), append(lookups, nil)
		}
		lookups[indexes[c.Site]] = append(lookups[indexes[c.Site]], *c)
	}
	lookups = slices.DeleteFunc(lookups, func(l lookup) bool { return len(l) < leastLookedUp || !l.keeps(0) && !l.keeps(1) })
	slices.SortStableFunc(lookups, func(a, b lookup) int { return len(b) - len(a) })
	return lookups[:min(len(lookups), maxLookups)]
}

// keeps reports whether one side mostly stays the same, while the other jumps about. A counter or a pointer goes in even steps.
func (l lookup) keeps(side int) bool {
	values := func(i int) (kept, other uint64) {
		o := bothWays(&l[i], widestNumber)[side]
		return binary.LittleEndian.Uint64(o.have), binary.LittleEndian.Uint64(o.want)
	}
	telling := 0
	for i := 2; i < len(l); i++ {
		_, a := values(i - 2)
		before, b := values(i - 1)
		if kept, c := values(i); kept == before && c-b != b-a {
			telling++
		}
	}
	return 2*telling >= len(l)
}

// logWithLookups is logAt, with the rest of each lookup that is too long for one log.
func (t *Tools) logWithLookups(ids []hooks.ComparisonID, input []byte, arm uint32) ([]abi.Compare, error) {
	log, err := t.logAt(ids, input, arm)
	var long []hooks.ComparisonID
	for _, l := range t.lookupsIn(log) {
		if len(l) >= recordsPerSite {
			long = append(long, l.id())
		}
	}
	if err != nil || len(long) == 0 {
		return log, err
	}
	defer t.logging(long)()
	whole, err := t.logUpTo(recordsPerLookup, input, arm)
	log = slices.DeleteFunc(log, func(c abi.Compare) bool { return slices.Contains(long, idOf(&c)) })
	return append(log, whole...), err
}

// otherFormats spoils the first byte of a seed. A table of formats, which is searched only as far as the seed's own, then shows all.
func (s *solver) otherFormats(e *queue.Entry, ids []hooks.ComparisonID, arm uint32) ([]attempt, error) {
	if e.Root != nil || len(e.Data) == 0 {
		return nil, nil
	}
	spoilt := append([]byte{marker}, e.Data[1:]...)
	log, err := s.tools.logWithLookups(ids, spoilt, arm)
	if err != nil {
		return nil, err
	}
	return s.lookUpFurther(spoilt, arm, log)
}

// lookUpFurther is for a lookup that compares a first byte, and the whole string only if that is right. Such a byte alone is
// no news once another has been right. So each is put in, and the comparison behind it is asked for the rest.
// Each part of a table has that once.
func (s *solver) lookUpFurther(input []byte, arm uint32, log []abi.Compare) (attempts []attempt, err error) {
	t := s.tools
	isOfStrings := func(id hooks.ComparisonID) bool { return t.Comparisons.At(id).Hook.Kind == abi.HookStrings }
	end := t.allow(firstByteRuns)
	for _, l := range t.lookupsIn(log) {
		behind := t.comparisonsIn(t.Comparisons.Ways(l.id()), isOfStrings)
		for ; l[0].Size == 1 && len(behind) > 0 && s.lookedUp[l.id()] < len(l) && !end.passed(); s.lookedUp[l.id()]++ {
			o := l.operands(s.lookedUp[l.id()])
			if at := bytes.IndexByte(input, o.have[0]); at >= 0 {
				changed := slices.Clone(input)
				changed[at] = o.want[0]
				more, err := t.logAt(behind, changed, arm)
				if err != nil {
					return nil, err
				}
				attempts = append(attempts, restsAt(changed, at, more)...)
			}
		}
	}
	return attempts, nil
}

// operands returns those of one record, with the value that is looked up as the one that the input has.
func (l lookup) operands(i int) operands {
	if l.keeps(0) {
		return bothWays(&l[i], widestNumber)[0]
	}
	return bothWays(&l[i], widestNumber)[1]
}

// restsAt returns an attempt for each string of a log that begins as an input does at a place, and goes on otherwise.
func restsAt(input []byte, at int, log []abi.Compare) (attempts []attempt) {
	for i := range log {
		for _, o := range bothWays(&log[i], abi.OperandSize) {
			want := o.want[:log[i].Length]
			if len(want) == 0 {
				want = mutate.CString(o.want)
			}
			if len(want) > 0 && want[0] == input[at] && !bytes.HasPrefix(input[at:], want) {
				attempts = append(attempts, attempt{Edit: mutate.Edit{At: at, Size: len(want), With: want}, delay: delaySpelled})
			}
		}
	}
	return attempts
}
