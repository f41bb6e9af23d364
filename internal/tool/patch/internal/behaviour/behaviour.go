// Package behaviour says whether two builds have given different output, leaving out what differs between two runs of one.
package behaviour

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"github.com/sieverw/sieverw/internal/run/executor"
)

// Output is all that a run has given, by where: a stream, or a file's path.
type Output map[string][]byte

// The places that are no file.
const (
	stdout, stderr = "standard output", "standard error"
	replies        = "the replies"
	listing        = "the list of files"
)

// Alias replaces a path that only one build's runs see.
type Alias struct{ Path, Name []byte }

// Of shares the bytes of what it is given.
func Of(given executor.Output, aliases []Alias) Output {
	o := Output{stdout: given.Stdout, stderr: given.Stderr, replies: given.Replies}
	for _, file := range given.Files {
		o[listing] = fmt.Appendf(o[listing], "%v %s\n", file.Mode, file.Path)
		o["the file "+file.Path] = file.Data
	}
	for place, data := range o {
		for _, alias := range aliases {
			if bytes.Contains(data, alias.Path) {
				data = bytes.ReplaceAll(data, alias.Path, alias.Name)
			}
		}
		o[place] = data
	}
	return o
}

// Equal reports whether two are the very same.
func (o Output) Equal(other Output) bool { return maps.EqualFunc(o, other, bytes.Equal) }

// Mismatch is the first line at which two builds part ways.
type Mismatch struct {
	Place string `json:"place"`
	Old   string `json:"old"`
	New   string `json:"new"`
}

// Known has lines that one build is known to give in the place of the other's, such as that with its version.
// They are passed over, so that they hide no other difference.
type Known map[Mismatch]bool

// Compare takes one or more runs of each build. A word counts only if it is the same in all runs of its build.
func (k Known) Compare(old, current []Output) *Mismatch {
	places := slices.Concat(slices.Collect(maps.Keys(old[0])), slices.Collect(maps.Keys(current[0])))
	slices.Sort(places)
	for _, place := range slices.Compact(places) {
		_, wasThere := old[0][place]
		_, isThere := current[0][place]
		if wasThere != isThere && place != listing || bytes.Equal(old[0][place], current[0][place]) { // the listing shows the first
			continue
		}
		if m := k.compareLines(place, linesOf(old, place), linesOf(current, place)); m != nil {
			return m
		}
	}
	return nil
}

// text is the lines of one place, in each run of a build.
type text [][][]byte

func linesOf(runs []Output, place string) (t text) {
	for _, run := range runs {
		t = append(t, bytes.SplitAfter(run[place], []byte("\n")))
	}
	return t
}

// steady returns how many lines can be told apart: all if each run has as many, and else those before the first that varies.
func (t text) steady() (count int, isWhole bool) {
	if !slices.ContainsFunc(t, func(lines [][]byte) bool { return len(lines) != len(t[0]) }) {
		return len(t[0]), true
	}
	varies := func(lines [][]byte) bool { return count >= len(lines)-1 || !bytes.Equal(lines[count], t[0][count]) }
	for !slices.ContainsFunc(t, varies) {
		count++
	}
	return count, false
}

func (t text) line(i int) (versions [][]byte) {
	for _, lines := range t {
		versions = append(versions, slices.Concat(lines[min(i, len(lines)):min(i+1, len(lines))]...))
	}
	return versions
}

func (k Known) compareLines(place string, old, current text) *Mismatch {
	was, oldIsWhole := old.steady()
	is, newIsWhole := current.steady()
	count := min(was, is)
	if oldIsWhole && newIsWhole {
		count = max(was, is)
	}
	for i := range count {
		if i < min(was, is) && bytes.Equal(old[0][i], current[0][i]) {
			continue
		}
		before, after := old.line(i), current.line(i)
		if m := (Mismatch{place, string(before[0]), string(after[0])}); !k[m] && differs(before, after) {
			return &m
		}
	}
	return nil
}
