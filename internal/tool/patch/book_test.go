package patch

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/sieverw/sieverw/fuzzer"
	"github.com/sieverw/sieverw/internal/run/trace"
	"github.com/sieverw/sieverw/internal/tool/patch/internal/behaviour"
)

func emptyBook(t *testing.T) *book {
	j := &job{result: &Result{Changes: []*Change{{Addr: 1}, {Addr: 2}}}}
	j.Fuzz.Folder = t.TempDir()
	return &book{job: j, known: behaviour.Known{}, suspects: map[sort]uint64{}}
}

func TestEverFewerOfOneSortAreExamined(t *testing.T) {
	b := emptyBook(t)
	alike := slices.Repeat([]suspicion{{kind: Output, reached: []int{0}}}, 9)
	if got := b.count(alike); !slices.Equal(got, []int{0, 1, 3, 7}) {
		t.Errorf("got %v", got)
	}
	b.spend(1000)
	if got := b.count(append(alike, suspicion{kind: Output, reached: []int{0, 1}}, suspicion{})); !slices.Equal(got, []int{9}) {
		t.Errorf("with no work to spare, got %v", got)
	}
	if r := b.result; r.Compared != 20 || r.Changes[0].Inputs != 19 || !r.Meets(fuzzer.Reach) || r.Meets(fuzzer.Crash) {
		t.Errorf("got %+v", r)
	}
}

func TestAChangeKeepsItsWeightiestDifference(t *testing.T) {
	b := emptyBook(t)
	b.count([]suspicion{{reached: []int{0}}})
	for _, kind := range []Kind{Output, Status, Output} {
		if err := b.addBehaviour(finding{Difference: Difference{Kind: kind}, input: []byte(kind), reached: []int{0, 1}}); err != nil {
			t.Fatal(err)
		}
	}
	d := b.result.Differences[0]
	if input, _ := os.ReadFile(d.Input); len(b.result.Differences) != 1 || string(input) != "status" || *d.Change != 1 {
		t.Errorf("got %+v", d)
	}
}

func TestACrashThatIsPartlyMendedIsOneDifference(t *testing.T) {
	crash := &trace.Crash{Kind: "SIGFPE", ID: "a"}
	mended := finding{Difference: Difference{Kind: Fixed, OldCrash: crash}, input: []byte("gone")}
	left := finding{Difference: Difference{Kind: Still, OldCrash: crash, NewCrash: crash}, input: []byte("left")}
	for _, order := range [][]finding{{mended, left, mended}, {left, mended, left}} {
		b := emptyBook(t)
		for _, f := range order {
			if err := b.addCrash(f); err != nil {
				t.Fatal(err)
			}
		}
		stored, err := Read(b.Fuzz.Folder)
		if err != nil {
			t.Fatal(err)
		}
		d := stored.Differences[0]
		input, _ := os.ReadFile(d.Input)
		if gone, _ := os.ReadFile(d.Mended); len(stored.Differences) != 1 || d.Kind != Still || string(input)+string(gone) != "leftgone" {
			t.Errorf("got %+v", d)
		}
	}
}

func TestAFixIsNotSaidToHoldBesideAnotherCrash(t *testing.T) {
	first, second := 0, 1
	mended, other := &Difference{Kind: Fixed, Change: &first}, &Difference{Kind: New, NewCrash: &trace.Crash{}}
	r := &Result{Differences: []*Difference{mended, other}, VariantRuns: 9}
	for change, want := range map[*int]string{&first: "may not hold", &second: "no variant", nil: "no variant"} {
		other.Change = change
		if got := r.Verdict(mended); !strings.Contains(got, want) {
			t.Errorf("got %q, not %q", got, want)
		}
	}
}
