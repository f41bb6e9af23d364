package patch

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/fuzzer"
	"github.com/sieverw/sieverw/internal/base/atomicfile"
	"github.com/sieverw/sieverw/internal/binary/diff"
	"github.com/sieverw/sieverw/internal/run/trace"
)

// This file keeps one difference for each cause: a crash, or else a change.

// The kinds in the order of their weight.
var kinds = []Kind{Fixed, New, Still, Hang, Status, Output}

// Meets reports whether every change is reached that can be, or some difference is a crash, as the goal asks.
func (r *Result) Meets(goal fuzzer.Goal) bool {
	if goal == fuzzer.Crash {
		return slices.ContainsFunc(r.Differences, func(d *Difference) bool { return d.Kind.isCrash() })
	}
	return goal == fuzzer.Reach && !slices.ContainsFunc(r.Changes, func(c *Change) bool { return !c.Reached && !c.Unreachable })
}

// crashCause is the same for two crashes that make one difference.
func (d *Difference) crashCause() string {
	if crash := cmp.Or(d.NewCrash, d.OldCrash); crash != nil {
		return string(d.Kind) + " " + crash.Cause()
	}
	return ""
}

// isRestOf reports whether d is what is left of a crash that the other shows to be mended.
func (b *book) isRestOf(d, other *Difference) bool {
	return d.Kind == Still && other.Kind == Fixed && b.isOneBug(d.OldCrash, d.NewCrash) &&
		other.OldCrash != nil && other.OldCrash.Cause() == d.OldCrash.Cause()
}

// isOneBug reports whether the two builds crash alike, in functions that are partners.
func (b *book) isOneBug(was, is *trace.Crash) bool {
	if was == nil || is == nil || was.Kind != is.Kind {
		return false
	}
	if len(was.Stack) == 0 || len(is.Stack) == 0 {
		return true
	}
	return b.placeInNew(was.Culprits()[0]) == b.functionOf(current, is.Culprits()[0])
}

// functionOf gives a frame's as a target, or "" if it lies in no module that was rewritten.
func (b *book) functionOf(side int, f trace.Frame) string {
	for _, m := range b.subjects[side].Program.Modules {
		if id := m.BlockAt(f.Addr); m.Name == f.Module && id != cfg.NoBlock {
			return fmt.Sprintf("%s:%v", m.Name, m.Funcs[m.Blocks[id].Func].Addr)
		}
	}
	return ""
}

// placeInNew is functionOf the partner of an old frame's function.
func (b *book) placeInNew(f trace.Frame) string {
	place, c := b.functionOf(old, f), b.coupleOf(old, f.Module)
	if c == nil || !c.differs {
		return place
	}
	for addr, was := range c.diff.OldOf {
		if strings.HasSuffix(place, ":"+was.String()) {
			return fmt.Sprintf("%s:%v", nameOf(c.objects[current]), addr)
		}
	}
	return ""
}

func (b *book) hasCrash(d *Difference) bool {
	defer b.lock()()
	return b.knowsCrash(d)
}

func (b *book) knowsCrash(d *Difference) bool {
	return slices.ContainsFunc(b.result.Differences, func(known *Difference) bool {
		return known.crashCause() == d.crashCause() || known.Mended != "" && b.isRestOf(known, d)
	})
}

// addCrash makes one difference of a crash that is mended on some inputs, and still there on others.
func (b *book) addCrash(f finding) (err error) {
	defer b.lock()()
	d := &f.Difference
	if b.knowsCrash(d) {
		return nil
	}
	d.Change = b.likeliest(f.reached)
	all := b.result.Differences
	if i := slices.IndexFunc(all, func(known *Difference) bool { return b.isRestOf(known, d) }); i >= 0 {
		all[i].Mended, err = b.keepMended(f, filepath.Base(all[i].Input))
		all[i].Change = cmp.Or(d.Change, all[i].Change)
		return cmp.Or(err, b.tell(all[i]))
	}
	replaced := slices.IndexFunc(all, func(known *Difference) bool { return b.isRestOf(d, known) })
	if replaced >= 0 {
		d.Mended, d.Change = filepath.Join(b.Fuzz.Folder, mendedDir, filepath.Base(all[replaced].Input)), cmp.Or(all[replaced].Change, d.Change)
	}
	if err := b.put(d, f.input, replaced); err != nil || d.Kind != Fixed {
		return err
	}
	_, err = b.keepMended(f, filepath.Base(d.Input))
	return err
}

// keepMended saves the seeds of the search for variants, and returns the path of the smaller.
func (b *book) keepMended(f finding, name string) (string, error) {
	path := filepath.Join(b.Fuzz.Folder, mendedDir, name)
	return path, cmp.Or(os.MkdirAll(filepath.Dir(path), 0o755),
		atomicfile.Write(path, f.input, 0o644), atomicfile.Write(path+",whole", f.whole, 0o644))
}

func (b *book) hasMended() bool {
	defer b.lock()()
	return slices.ContainsFunc(b.result.Differences, func(d *Difference) bool { return d.Kind == Fixed })
}

// mendedPlaces returns, as targets, the new build's functions in which the old one crashes.
func (b *book) mendedPlaces() (places []string) {
	defer b.lock()()
	for _, d := range b.result.Differences {
		if d.Kind == Fixed && d.OldCrash != nil && len(d.OldCrash.Stack) > 0 {
			places = append(places, b.placeInNew(d.OldCrash.Culprits()[0]))
		}
	}
	return slices.DeleteFunc(places, func(place string) bool { return place == "" })
}

// likeliest returns the change that the fewest inputs have reached without a difference, or nil.
func (b *book) likeliest(reached []int) *int {
	if len(reached) == 0 {
		return nil
	}
	index := slices.MinFunc(reached, func(i, k int) int { return cmp.Compare(b.result.Changes[i].agreed, b.result.Changes[k].agreed) })
	return &index
}

// sourcesOf returns those of some changes that have a new string which the new build's line holds.
func (b *book) sourcesOf(d *Difference, changes []int) []int {
	isInLine := func(line diff.Line) bool {
		words, err := strconv.Unquote(line.Note)
		return err == nil && line.Differs && d.Mismatch != nil && strings.Contains(d.Mismatch.New, words)
	}
	return slices.DeleteFunc(slices.Clone(changes), func(i int) bool { return !slices.ContainsFunc(b.result.Changes[i].After, isInLine) })
}

// behaviourAt returns the index of the difference that is no crash and has a change for its cause, or -1.
func (b *book) behaviourAt(change *int) int {
	return slices.IndexFunc(b.result.Differences, func(d *Difference) bool {
		return !d.Kind.isCrash() && (d.Change == change || d.Change != nil && change != nil && *d.Change == *change)
	})
}

func outweighs(a, b Kind) bool { return slices.Index(kinds, a) < slices.Index(kinds, b) }

func (b *book) hasBehaviour(kind Kind, reached []int) bool {
	defer b.lock()()
	i := b.behaviourAt(b.likeliest(reached))
	return i >= 0 && !outweighs(kind, b.result.Differences[i].Kind)
}

func (b *book) addBehaviour(f finding) error {
	defer b.lock()()
	d := &f.Difference
	d.Change = cmp.Or(b.likeliest(b.sourcesOf(d, f.reached)), b.likeliest(f.reached))
	b.learn(d)
	replaced := b.behaviourAt(d.Change)
	if replaced >= 0 && !outweighs(d.Kind, b.result.Differences[replaced].Kind) {
		return nil
	}
	return b.put(d, f.input, replaced)
}

func (b *book) learn(d *Difference) {
	if d.Mismatch != nil {
		b.known[*d.Mismatch] = true
	}
}

// put saves a difference, in the place of another unless that is -1. No input is ever replaced.
func (b *book) put(d *Difference, input []byte, replaced int) error {
	folder, next := filepath.Join(b.Fuzz.Folder, differencesDir), 0
	entries, _ := os.ReadDir(folder) // writing says why, if it matters
	for _, entry := range entries {
		next = max(next, corpus.ID(entry.Name())+1)
	}
	d.Input = filepath.Join(folder, fmt.Sprintf("id:%06d", next))
	if err := cmp.Or(os.MkdirAll(folder, 0o755), atomicfile.Write(d.Input, input, 0o644)); err != nil {
		return err
	}
	if replaced >= 0 {
		b.result.Differences[replaced] = d
	} else {
		b.result.Differences = append(b.result.Differences, d)
	}
	slices.SortStableFunc(b.result.Differences, func(x, y *Difference) int { return slices.Index(kinds, x.Kind) - slices.Index(kinds, y.Kind) })
	return b.tell(d)
}

func (b *book) tell(d *Difference) error {
	b.log("difference: %s, %s, saved as %s", d.Kind, b.result.Cause(d), d.Input)
	return b.result.save(b.Fuzz.Folder)
}
