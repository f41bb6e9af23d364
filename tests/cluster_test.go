//go:build cluster

package tests

import (
	"fmt"
	"os"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/fuzzer"
	"github.com/sieverw/sieverw/internal/tool/cluster"
)

func relay(t *testing.T) (b *bench, bucket string) {
	b = newBench(t)
	b.sh("gcc -O2 -w $DATA/programs/relay.c -o program; sieverw rewrite program")
	b.write("key/seed", "....\x91k3\xe7....")
	b.write("edge/seed", "....\xd2Z\x85q....")
	return b, fmt.Sprintf("s3://fuzzing/%s-%d", t.Name(), time.Now().UnixNano())
}

func TestClusterSharesInputsAndEdges(t *testing.T) {
	b, bucket := relay(t)
	o := b.run(sieverw, "fuzz", "-t", "goal", "-i", "key", "-o", "alone", "--runs", "300000", "--stop-on", "reach",
		"program.sieve", "@@")
	if o.code != 3 {
		t.Fatalf("one worker alone gave %+v", o)
	}
	for i, store := range []string{bucket, "shared"} {
		b.sh(`f() { sieverw fuzz -t goal -i $1 -o $1%d --share %s --duration 2m --stop-on reach program.sieve @@; }
			f key & f edge; wait $!`, i, store)
		b.expect(b.must(sieverw, "status", store), `(?s)FUZZ.*reached 1 of 1.*edge\d +done.*key\d +done`)
	}
}

func TestClusterLosesNothing(t *testing.T) {
	t.Parallel() // with the other test that mostly waits, which needs no S3 server
	b, bucket := relay(t)
	server, err := strconv.Atoi(os.Getenv("S3_SERVER_PID"))
	b.check(err)
	survivor := b.start(sieverw, "fuzz", "-o", "out", "--name", "survivor", "--share", bucket, "program.sieve", "@@")
	victim := b.start(sieverw, "fuzz", "-o", "other", "--name", "victim", "--share", bucket, "program.sieve", "@@")
	view := func() (v cluster.View) {
		b.decode(b.must(sieverw, "status", bucket, "--json"), &v)
		return v
	}
	b.eventually("both report", func() bool {
		return b.status("out").Runs > 0 && b.status("other").Runs > 0 &&
			view().Workers == 2
	})
	b.check(victim.Process.Kill())
	_ = victim.Wait()
	b.check(syscall.Kill(server, syscall.SIGSTOP))
	before := b.status("out").Runs
	b.write("out/neighbour/queue/id:000000", "\x91k3\xe7") // news that comes while the store is down
	time.Sleep(time.Minute)
	during := b.status("out")
	b.check(syscall.Kill(server, syscall.SIGCONT))
	if during.Runs < before+100000 || during.Sharing.Error == "" {
		t.Errorf("runs went from %d to %d, with the error %q", before, during.Runs, during.Sharing.Error)
	}
	b.eventually("only the victim is silent",
		func() bool { return view().Silent == 1 && b.status("out").Sharing.Error == "" })
	b.check(survivor.Process.Signal(syscall.SIGINT))
	b.check(survivor.Wait())
	b.sh("rm -r out other")
	// A gathering mutates nothing, so whatever it has is from the store.
	s, err := fuzzer.Run(t.Context(), fuzzer.Options{
		Command: []string{b.path("program.sieve"), "@@"}, Targets: []string{"note"}, Folder: b.path("out"), Store: bucket,
		Gather: true,
	})
	b.check(err)
	if s.Crashes != 1 || !s.Reached {
		t.Errorf("from the store alone came %d crashes, and reached is %v: %+v", s.Crashes, s.Reached, s.Sharing)
	}
}

func TestClusterRefusals(t *testing.T) {
	b, bucket := relay(t)
	for command, want := range map[string]string{
		"sieverw fuzz --share s3://absent":                           "bucket does not exist",
		"AWS_SECRET_ACCESS_KEY=wrong sieverw fuzz --share " + bucket: "signature",
		"env -u AWS_ACCESS_KEY_ID sieverw fuzz --share " + bucket:    "Access Denied",
		"sieverw fuzz --slurm 2 --sbatch=--partition=absent":         "sbatch failed.*invalid partition",
	} {
		b.expect(b.sh("%s -o out --runs 10 program.sieve @@ 2>&1 || echo exit $?", command), "(?si)"+want+".*exit 1")
	}
}

func TestClusterCampaignOnSlurm(t *testing.T) {
	b, bucket := relay(t)
	b.sh(`mkdir 'odd $(name)'; cp key/seed 'odd $(name)/a'; cp edge/seed 'odd $(name)/b'`)
	c := b.start(sieverw, "fuzz", "--slurm", "2", "--share", bucket, "-t", "goal", "-t", "note", "-i", "odd $(name)",
		"-o", "out", "program.sieve", "@@")
	b.eventually("both reach", func() bool { return b.status("out/workers/0").Reached && b.status("out/workers/1").Reached })
	job := b.read("out/slurm/job")
	b.sh(`scontrol write batch_script %[1]s script; if grep -r "$AWS_SECRET_ACCESS_KEY" script out; then exit 1; fi
		scontrol requeue %[1]s_1`, job)
	b.eventually("it waits again", func() bool { return b.sh("squeue --noheader --states=PENDING --jobs=%s_1", job) != "" })
	time.Sleep(2 * time.Second) // Slurm drops a task that starts in the second in which it was last killed
	before := b.status("out/workers/1").Runs
	b.eventually("it resumes", func() bool {
		// Slurm would make a requeued task wait two minutes.
		return b.run("sh", "-c", "scontrol update JobId="+job+"_1 StartTime=now; grep resuming out/slurm/1.log").code == 0
	})
	b.eventually("it fuzzes again", func() bool { return b.status("out/workers/1").Runs > before })
	b.must(sieverw, "status", "out", "--cancel")
	b.check(c.Wait())
	if s := b.status("out"); !s.Reached || s.Workers != 2 || s.Crashes != 1 || len(b.inputs(corpus.Reached)) == 0 {
		t.Errorf("gathered %+v", s)
	}
	b.expect(b.sh("sieverw triage out; sieverw report out"), "(?s)SIGABRT.*wrote")
}

func TestClusterTasksThatDoNotFinish(t *testing.T) {
	t.Parallel()
	b, _ := relay(t)
	const campaign = "sieverw fuzz --slurm 2 -V 1h %s program.sieve @@ 2>&1 || echo exit $?"
	b.expect(b.sh(campaign, "-o short --sbatch=--partition=short"), `(?s)can never start \(Partition\w+\).*exit 1`)

	// A minute is the shortest limit.
	said := b.sh("SQUEUE_PARTITION=short SQUEUE_STATES=PD SBATCH_WAIT=1 "+campaign, "-o out --sbatch=--time=1")
	b.expect(said, `(?s)2 running.*worker-0 hit its time limit.*worker-1 hit its time limit.*exit 1`)
}

func TestClusterComparisonOnSlurm(t *testing.T) {
	b, _ := relay(t)
	b.write("e.toml", `trials = 2
		budget = "5s"
		fuzzers = ["sieverw-on", "sieverw-off"]
		[[program]]
		name = "relay"
		binary = "program"
		args = ["@@"]
		seeds = "key"
		goal = "crash"`)
	b.expect(b.must(sieverw, "compare", "e.toml", "--slurm"), `relay \| sieverw-off .* 2/2`)
}
