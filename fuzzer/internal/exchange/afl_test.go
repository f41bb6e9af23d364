package exchange

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/sieverw/sieverw/corpus"
)

// afl-whatsup finds an instance by its setup file, wants that to be no newer than the statistics, and runs
// files as shell code.
func TestInstanceAsAFLsToolsSeeIt(t *testing.T) {
	campaign := t.TempDir()
	if err := os.Mkdir(filepath.Join(campaign, corpus.Instance), 0o755); err != nil {
		t.Fatal(err)
	}
	instance := NewInstance(campaign, "a\"'\n`touch hit`;$(touch hit)", 0, 0)
	for _, seconds := range []float64{2, 4} {
		err := instance.Write(&Figures{Running: true, Executor: "snapshot", Seconds: seconds, Runs: 50 * uint64(seconds)})
		if err != nil {
			t.Fatal(err)
		}
	}
	script := exec.Command("sh", "-ec", `test ! fuzzer_setup -nt fuzzer_stats; . ./fuzzer_setup
		eval "$(sed 's/ *: /="/; s/$/"/' fuzzer_stats)"; test ! -e hit; echo $execs_done $execs_ps_last_min`)
	script.Dir = filepath.Join(campaign, corpus.Instance)
	if said, err := script.CombinedOutput(); err != nil || string(said) != "200 50.00\n" {
		t.Errorf("%v: %s", err, said)
	}
}
