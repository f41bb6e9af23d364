package slurm

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

// fake stands in for Slurm's commands. Each notes its call, and then runs a line of shell in the fake's folder.
type fake struct {
	*testing.T
	folder  string
	request Request
}

func newFake(t *testing.T, tasks int) *fake {
	period = time.Millisecond
	f := &fake{T: t, folder: t.TempDir()}
	f.request.Folder = filepath.Join(f.folder, "job")
	for i := range tasks {
		f.request.Tasks = append(f.request.Tasks, Task{fmt.Sprint("task ", i), []string{"work", fmt.Sprint(i)}})
	}
	t.Setenv("PATH", f.folder+":"+os.Getenv("PATH"))
	f.set("sbatch", `cat >> scripts; echo 10$(grep -c ^sbatch calls)`)
	f.set("squeue", "echo RUNNING 0 None")
	f.set("scancel", "touch ended")
	f.set("scontrol", "exit 1")
	return f
}

func (f *fake) write(name, content string) {
	if err := os.WriteFile(filepath.Join(f.folder, name), []byte(content), 0o755); err != nil {
		f.Fatal(err)
	}
}

func (f *fake) read(name string) string {
	data, _ := os.ReadFile(filepath.Join(f.folder, name))
	return string(data)
}

func (f *fake) set(name, line string) {
	f.write(name, fmt.Sprintf("#!/bin/sh\ncd '%s'\necho %s \"$@\" >> calls\n%s\n", f.folder, name, line))
}

func (f *fake) submit() *Job {
	f.Helper()
	job, _, err := f.request.Submit()
	if err != nil {
		f.Fatal(err)
	}
	return job
}

func (f *fake) expect(got any, pattern string) {
	f.Helper()
	if !regexp.MustCompile("(?s)" + pattern).MatchString(fmt.Sprint(got)) {
		f.Errorf("want %q in:\n%v", pattern, got)
	}
}

func (f *fake) submissions() int { return strings.Count(f.read("calls"), "sbatch ") }

func goOn(string) bool { return true }

func TestTimeLimitCoversTheBudgetAndGivesWayToTheUser(t *testing.T) {
	f := newFake(t, 2)
	f.request.Budget, f.request.Options = 8*time.Hour, []string{"--time=5"}
	f.submit()
	f.expect(f.read("calls"), "--array=0-1 .*--time=514 --time=5\n")
}

func TestFailedSqueueSubmitsNothingTwice(t *testing.T) {
	f := newFake(t, 1)
	f.submit()
	f.set("squeue", "echo Socket timed out >&2; exit 1")
	_, _, err := f.request.Submit()
	f.expect(err, "Socket timed out; nothing was submitted")

	f.set("squeue", "echo A_NEW_STATE 0 None")
	if job, resumed, err := f.request.Submit(); err != nil || !resumed || job.String() != "101" || f.submissions() != 1 {
		t.Fatalf("job %v, resumed %v, %v, after:\n%s", job, resumed, err, f.read("calls"))
	}

	f.write("job/0.log", "the last job's log")
	f.set("squeue", "echo slurm_load_jobs error: Invalid job id specified >&2; exit 1")
	endings, err := f.submit().Follow(t.Context(), goOn)
	if err != nil || f.submissions() != 2 || endings[0].Started || f.read("job/job-101/0.log") == "" {
		t.Errorf("%+v, %v, after:\n%s", endings, err, f.read("calls"))
	}
}

func TestFolderThatHoldsOnlyAJobsID(t *testing.T) {
	f := newFake(t, 2)
	if err := os.Mkdir(f.request.Folder, 0o755); err != nil {
		t.Fatal(err)
	}
	f.write("job/job", "55")
	job := f.submit()
	f.set("squeue", "echo TIMEOUT 1 TimeLimit")
	endings, _ := job.Follow(t.Context(), goOn)
	f.expect(fmt.Sprint(job, " ", f.submissions(), " ", endings[1].Fault()), "^55 0 task 1 hit its time limit")
}

func TestJobOfAnotherCluster(t *testing.T) {
	f := newFake(t, 1)
	f.set("sbatch", `printf 'Welcome, 3 nodes are down\n77;far\n'`)
	f.submit()
	f.set("squeue", `echo CLUSTER: far; test -e ended || echo PENDING 0 Priority`)
	job := f.submit()
	if _, err := job.Follow(t.Context(), func(string) bool { return false }); err != nil || !job.WasCancelled() {
		t.Errorf("it ended with %v", err)
	}
	f.expect(f.read("calls"), "squeue --clusters=far [^\n]*--jobs=77\nscancel --clusters=far 77\n")
}

func TestMoreTasksThanAnArrayHolds(t *testing.T) {
	for _, settings := range []string{"MaxArraySize   = 2", `MaxArraySize = 9\nSchedulerParameters = a,max_array_tasks=2`} {
		f := newFake(t, 5)
		f.set("scontrol", "printf '"+settings+"'")
		f.expect(f.submit(), "^101,102,103$")
		f.expect(f.read("calls"), "--array=0-1 .*/%a.log.*--array=0-1 .*/%A_%a.log.*--array=0-0 ")
		f.expect(f.read("scripts"), `1\) exec work 1 .*0\) exec work 2 .*0\) exec work 4 `)

		f.request.Tasks = f.request.Tasks[3:] // as when some trials have their results
		job := f.submit()
		f.write("job/102_1.log", "out of luck\n")
		f.set("squeue", "echo FAILED 1 NonZeroExitCode")
		endings, _ := job.Follow(t.Context(), goOn)
		f.expect(endings[3].Fault(), `task 3 ended early \(failed\), saying "out of luck"`)
	}
}

func TestRefusedArrayTakesBackTheEarlierOnes(t *testing.T) {
	f := newFake(t, defaultArraySize+1)
	f.set("sbatch", `cat > scripts; test -e once && { echo too many jobs >&2; exit 1; }; touch once; echo 7`)
	_, _, err := f.request.Submit()
	f.expect(err, "sbatch failed: too many jobs")
	f.expect(f.read("calls"), "--array=0-1000 .*scancel 7\n$")
}

func TestVariablesThatWouldHideOrBlockAJob(t *testing.T) {
	f := newFake(t, 1)
	for _, name := range []string{"SQUEUE_STATES", "SQUEUE_PARTITION", "SCANCEL_STATE", "SBATCH_WAIT", "SBATCH_ACCOUNT"} {
		t.Setenv(name, "x")
	}
	f.set("sbatch", `env | grep -E '^S(QUEUE|CANCEL|BATCH)_' > variables; echo 1`)
	f.submit()
	f.expect(f.read("variables"), "^SBATCH_ACCOUNT=x\n$")
}

func TestEndings(t *testing.T) {
	f := newFake(t, 4)
	job := f.submit()
	for _, log := range []string{"0", "1", "3"} {
		f.write("job/"+log+".log", "fuzzing\n")
	}
	const notice = "*** JOB 9 ON one CANCELLED AT 12:00 DUE TO TIME LIMIT ***\n"
	f.write("job/3.log", strings.Repeat("fuzzing\n", 5000)+notice+"saved\n")
	// Slurm shows the tasks, does not answer, and has then forgotten them.
	f.set("squeue", `case $(grep -c ^squeue calls) in
		1) printf 'COMPLETED 0 None\nTIMEOUT 1 TimeLimit\nCANCELLED 2 None\nRUNNING 3 None\n' ;;
		2) exit 1 ;;
	esac`)
	endings, err := job.Follow(t.Context(), func(states string) bool {
		f.expect(states, "^1 cancelled, 1 completed, 1 running, 1 timeout$")
		return true
	})
	if err != nil || !endings[0].Completed() {
		t.Fatalf("%+v, %v", endings, err)
	}
	f.expect(endings[1].Fault(), "task 1 hit its time limit")
	f.expect(endings[2].Fault(), `task 2 never started \(cancelled\)`)
	f.expect(endings[3].Fault(), "task 3 hit its time limit")
}

func TestJobThatCanNeverStart(t *testing.T) {
	f := newFake(t, 1)
	f.set("squeue", "test -e ended || echo PENDING 0 PartitionTimeLimit short")
	job := f.submit()
	if err := job.neverStarts(parseSightings(0, "PENDING 0 PartitionTimeLimit short,long")); err != nil {
		t.Errorf("with another partition to go to, %v", err)
	}
	_, err := job.Follow(t.Context(), goOn)
	f.expect(err, `can never start \(PartitionTimeLimit\).*--sbatch=--time=`)
}

func TestInterruptWhileSlurmIsDown(t *testing.T) {
	f := newFake(t, 1)
	job := f.submit()
	f.set("squeue", "exit 1")
	f.set("scancel", "exit 1")
	ctx, interrupt := context.WithCancel(t.Context())
	interrupt()
	_, err := job.Follow(ctx, goOn)
	f.expect(err, "job 101 may still be running")
}

func FuzzSightings(f *testing.F) {
	f.Add("CLUSTER: far\nPENDING 0 ReqNodeNotAvail, UnavailableNodes:a\nRUNNING N/A None\n")
	f.Fuzz(func(t *testing.T, lines string) {
		if len(unended(parseSightings(0, lines+"\nRUNNING 1 None"))) == 0 {
			t.Error("other lines hid a running task")
		}
	})
}
