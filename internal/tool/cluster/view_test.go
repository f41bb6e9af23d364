package cluster

import (
	"testing"
	"time"

	"github.com/sieverw/sieverw/fuzzer"
)

func TestViewSumsRunsAndSharesFindings(t *testing.T) {
	reachedAt := func(name string, seconds float64) fuzzer.TargetStatus {
		return fuzzer.TargetStatus{Name: name, Reached: true, FirstSeconds: &seconds}
	}
	v := &View{}
	v.add("busy", &fuzzer.Status{
		Running: true, Runs: 10, RunsPerSec: 5, Crashes: 2, Targets: []fuzzer.TargetStatus{reachedAt("a", 9), {Name: "b"}},
	}, time.Second)
	if v.Reached {
		t.Error("one target of two counts as all")
	}
	v.add("lost", &fuzzer.Status{
		Running: true, Runs: 7, RunsPerSec: 100, Crashes: 1, Unconfirmed: 3,
		Targets: []fuzzer.TargetStatus{reachedAt("a", 4), reachedAt("b", 6)},
	}, time.Hour)
	if v.Runs != 17 || v.RunsPerSec != 5 || v.Crashes != 2 || v.Unconfirmed != 3 || v.Silent != 1 {
		t.Errorf("the sum is %+v", v)
	}
	if !v.Reached || *v.Targets[0].FirstSeconds != 4 || *v.FirstReachSeconds != 4 {
		t.Errorf("the targets are %+v", v.Targets)
	}
}

func TestViewCountsAWorkersFindingsOnce(t *testing.T) {
	v := &View{}
	v.add("only", &fuzzer.Status{Unconfirmed: 3, UnconfirmedSaved: 2, Disagreements: 1}, time.Second)
	if v.Unconfirmed != 3 || v.UnconfirmedSaved != 2 || v.Disagreements != 1 {
		t.Errorf("the sum is %+v", v)
	}
}
