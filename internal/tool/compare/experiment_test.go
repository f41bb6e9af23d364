package compare

import (
	"regexp"
	"strings"
	"testing"
)

const good = "trials = 2\nbudget = \"10s\"\nfuzzers = [\"sieverw-on\", \"afl\"]\n" +
	"[[program]]\nname = \"p\"\nbuild = \"cc\"\nseeds = \".\"\n"

func TestMistakesAreNamedByLine(t *testing.T) {
	for change, want := range map[[2]string]string{
		{"2", `"two"`}: `1: trials = "two": the value is of type string`, {"10s", "ten"}: "2: budget", {`"afl"`, `"alf"`}: "3: fuzzers",
		{`"afl"`, `"afl-persistent"`}: "4: persistent", {`"."`, `"none"`}: "7: seeds",
	} {
		_, err := parse(strings.Replace(good, change[0], change[1], 1), ".")
		if err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%v: %v, want %s", change, err, want)
		}
	}
}

func TestFailedTrialCountsAtItsBudget(t *testing.T) {
	e, err := parse(good, ".")
	if err != nil {
		t.Fatal(err)
	}
	s, two := Summary{Experiment: e}, 2.0
	s.add("p", "sieverw-on", []*Result{{Crash: &two, Seconds: 1}, {Crash: &two, Seconds: 1}})
	s.add("p", "afl", []*Result{{Crash: &two, Seconds: 1}, {Seconds: 1}})
	if got := s.Rows[1].Crash; got.Succeeded != 1 || got.Median != 6 || got.A12 != 0.75 {
		t.Errorf("%+v", got)
	}
}

func FuzzExperiment(f *testing.F) {
	f.Add(good)
	numbered := regexp.MustCompile(`^\d+: `)
	f.Fuzz(func(t *testing.T, source string) {
		if _, err := parse(source, "."); err != nil && !numbered.MatchString(err.Error()) {
			t.Errorf("no line in %v", err)
		}
	})
}
