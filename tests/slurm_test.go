package tests

import (
	"testing"

	"github.com/sieverw/sieverw/corpus"
)

// fakeSlurm runs each task while sbatch waits. The nth word of $FATES says what becomes of the nth task.
const fakeSlurm = `mkdir fake; cat > fake/sbatch <<'END'
#!/bin/bash
cat > script; echo "$@" > options; : > states
for option; do case $option in --output=*) logs=$(dirname "${option#*=}") ;; esac; done
export SLURM_ARRAY_TASK_ID=0
for fate in $FATES; do
  log=$logs/$SLURM_ARRAY_TASK_ID.log
  case $fate in
    runs) sh script >> "$log" 2>&1 && state=COMPLETED || state=FAILED ;;
    TIMEOUT) timeout 2 sh script >> "$log" 2>&1; state=$fate ;;
    *) state=$fate ;;
  esac
  echo "$state $((SLURM_ARRAY_TASK_ID++)) None" >> states
done
echo 5
END
printf '#!/bin/sh\ncat states\n' > fake/squeue
printf '#!/bin/sh\n' | tee fake/scancel > fake/scontrol
chmod +x fake/*`

// onFakeSlurm gives what a command said, and its exit code.
func (b *bench) onFakeSlurm(fates, command string) string {
	b.Helper()
	return b.sh("PATH=$PWD/fake:$PATH FATES='%s' sieverw %s 2>&1 && echo exit 0 || echo exit $?", fates, command)
}

func TestCampaignOnFakeSlurm(t *testing.T) {
	t.Parallel()
	b := misbehaving(t)
	b.sh("%s", fakeSlurm)

	// A worker that misses its goal exits with 3, which Slurm calls a failure.
	said := b.onFakeSlurm("runs runs", "fuzz --slurm 2 -o whole -E 500 --stop-on crash -- program.sieve plain @@")
	b.expect(said, `(?s)1,000 runs.*exit 3`)

	said = b.onFakeSlurm("TIMEOUT NODE_FAIL", "fuzz --slurm 2 -i seeds -o out -V 1h -- program.sieve crashes @@")
	b.expect(said, `(?s)worker-0 hit its time limit.*worker-1 never started \(node_fail\).*exit 1`)
	b.expect(b.read("options"), "--time=73\n")
	if len(b.inputs(corpus.Crashes)) != 2 || b.status("out").Crashes != 2 {
		t.Errorf("of what was found before the limit, %q was gathered", b.inputs(corpus.Crashes))
	}
}

func TestTasksGetTheFlagsAndLoseNoFinding(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.write("node.c", `#include <stdio.h>
		#include <stdlib.h>
		int main(void) { return getchar() == 'X' && getenv("GIVEN") && getenv("SLURM_ARRAY_TASK_ID") ? 9 : 0; }`)
	b.write("seeds/x", "X")
	b.sh("gcc -O2 node.c -o program; sieverw rewrite program; %s", fakeSlurm)
	const campaign = "fuzz --slurm 2 --env 'GIVEN=a, b' --crash-exit-code 8 --crash-exit-code=9 -i seeds -o out -E 100 program.sieve"
	for range 2 {
		// It crashes only on a node.
		b.expect(b.onFakeSlurm("runs runs", campaign), `(?s)0 crashes, 0 hangs, 1 unconfirmed\n.*exit 0`)
	}
	b.expect(b.read("script"), `--env 'GIVEN=a, b' --crash-exit-code 8 --crash-exit-code=9 `)
	kept := b.inputs(corpus.Unconfirmed)
	if b.status("out/workers/1").Crashes != 1 || len(kept) != 1 || b.read(kept[0]) != "X" {
		t.Errorf("of the workers' crashes, %q were kept", kept)
	}
}

func TestComparisonOnFakeSlurm(t *testing.T) {
	t.Parallel()
	b := misbehaving(t)
	b.sh("%s", fakeSlurm)
	b.write("e.toml", `trials = 2
		budget = "1s"
		fuzzers = ["sieverw-off"]
		[[program]]
		name = "p"
		binary = "program"
		args = ["plain", "@@"]
		seeds = "seeds"`)
	b.expect(b.onFakeSlurm("runs CANCELLED", "compare e.toml --slurm"), `(?s)trial p/sieverw-off/1 never started.*exit 1`)
	b.expect(b.read("options"), "--array=0-1 .*--time=11\n")
	b.expect(b.onFakeSlurm("runs", "compare e.toml --slurm"), `(?s)p \| sieverw-off.*exit 0`)
	b.expect(b.read("script"), `(?m)^0\) .*--trial=p/sieverw-off/1 `)
	b.expect(b.run(sieverw, "compare", "e.toml", "--trial", "p/afl/0").stderr, `has no trial "p/afl/0"`)
}
