package behaviour

import (
	"strings"
	"testing"

	"github.com/sieverw/sieverw/internal/run/executor"
)

// runs takes what each has printed, with bars between.
func runs(printed string) (all []Output) {
	for text := range strings.SplitSeq(printed, "|") {
		all = append(all, Of(executor.Output{Stdout: []byte(text)}, []Alias{{[]byte("/a/1"), []byte("S")}, {[]byte("/b/22"), []byte("S")}}))
	}
	return all
}

func TestWhatCountsAsADifference(t *testing.T) {
	for _, c := range []struct{ old, current, want string }{
		{"a\nb\n", "a\nc\n", "c\n"},
		{"a\n", "a\nmore\n", "more\n"},
		{"a b", "a  b", "a  b"},
		{"read /a/1/in", "read /b/22/in", ""},
		{"x.c:12: bad", "x.c:15: bad", ""},
		{"pid 7 ok|pid 1234 ok", "pid 99 ok", ""},
		{"pid 7 ok|pid 1234 ok", "pid 99 no", "pid 99 no"},
		{"at 1.5|at 1.5", "at 1.6|at 1.7", ""},
		{"id a-b end|id c end", "id d-e-f end", ""},
		{"id a-b end|id c end", "id d-e-f stop", "id d-e-f stop"},
		{"a\n1\n|a\n2\n3\n", "a\n4\n5\n6\n", ""},
		{"a\n1\n|a\n2\n3\n", "b\n1\n", "b\n"},
		{"version 1\nx\n", "version 2\nx\n", ""},
		{"version 1\nx\n", "version 2\ny\n", "y\n"},
	} {
		known, got := Known{{stdout, "version 1\n", "version 2\n"}: true}, ""
		if m := known.Compare(runs(c.old), runs(c.current)); m != nil {
			got = m.New
		}
		if got != c.want {
			t.Errorf("%q against %q gives %q", c.old, c.current, got)
		}
	}
}

func TestFilesAreComparedByNameAndContent(t *testing.T) {
	with := func(files ...executor.File) []Output { return []Output{Of(executor.Output{Files: files}, nil)} }
	first := executor.File{Path: "a", Data: []byte("1")}
	for want, other := range map[string][]Output{listing: with(), "the file a": with(executor.File{Path: "a", Data: []byte("2")})} {
		if m := (Known{}).Compare(with(first), other); m == nil || m.Place != want {
			t.Errorf("got %+v, not one in %s", m, want)
		}
	}
}

func FuzzNoRunDiffersFromItsOwnBuild(f *testing.F) {
	f.Add("a 1\nb", "a 2-3\nb\n")
	f.Fuzz(func(t *testing.T, first, second string) {
		both := append(runs(first), runs(second)...)
		if m := (Known{}).Compare(both, both[len(both)-1:]); m != nil {
			t.Errorf("got %+v", m)
		}
	})
}
