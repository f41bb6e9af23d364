package slurm

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// period is how often Slurm is asked about a job.
var period = 2 * time.Second

// patience is how many times in a row squeue may fail: five minutes, in which a backup controller takes over.
const patience = 150

const timeAdvice = "give a shorter budget, another partition, or your own limit as --sbatch=--time=MINUTES"

// The states of a task that are told apart here.
const (
	completed = "COMPLETED"
	cancelled = "CANCELLED"
	timedOut  = "TIMEOUT"
	pending   = "PENDING"
)

// endStates are those that a task never leaves. One that is not known counts as live, so that nothing is submitted twice.
var endStates = []string{
	completed, cancelled, timedOut, "BOOT_FAIL", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "REVOKED",
}

// hopeless lists the reasons for waiting that no wait removes, each with what to do.
var hopeless = map[string]string{
	"PartitionTimeLimit":              timeAdvice,
	"QOSMaxWallDurationPerJobLimit":   timeAdvice,
	"AssocMaxWallDurationPerJobLimit": timeAdvice,
	"PartitionConfig":                 "check -j, the budget and the --sbatch options against the partition's limits",
	"DependencyNeverSatisfied":        "check the job that it depends on",
}

// taskID is a task's place in a job.
type taskID struct{ array, index int }

// sighting is what squeue said of a task.
type sighting struct {
	id     taskID
	state  string
	reason string // followed by the partitions
}

// parseSightings reads squeue's lines of "STATE INDEX REASON PARTITIONS".
func parseSightings(array int, lines string) (tasks []sighting) {
	for line := range strings.Lines(lines) {
		state, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		if state == "" || state == "CLUSTER:" { // --clusters prints that heading in spite of --noheader
			continue
		}
		number, reason, _ := strings.Cut(rest, " ")
		index, err := strconv.Atoi(number)
		if err != nil {
			index = -1
		}
		tasks = append(tasks, sighting{taskID{array, index}, state, reason})
	}
	return tasks
}

// look asks for every task that Slurm remembers. It keeps those that have ended for some minutes, with or without accounting.
func (j *Job) look() (tasks []sighting, err error) {
	for i, a := range j.arrays {
		args := append(a.where(), "--noheader", "--array", "--all", "--states=all", "--format=%T %K %r %P", "--jobs="+a.id)
		lines, err := command("", "squeue", args...)
		if err != nil && !strings.Contains(err.Error(), "Invalid job id") { // which means that Slurm has forgotten it
			return nil, err
		}
		tasks = append(tasks, parseSightings(i, lines)...)
	}
	return tasks, nil
}

func unended(tasks []sighting) []sighting {
	return slices.DeleteFunc(slices.Clone(tasks), func(t sighting) bool { return slices.Contains(endStates, t.state) })
}

// summary counts tasks by state.
func summary(tasks []sighting) string {
	counts := map[string]int{}
	for _, t := range tasks {
		counts[strings.ToLower(t.state)]++
	}
	var parts []string
	for _, state := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%d %s", counts[state], state))
	}
	return strings.Join(parts, ", ")
}

// neverStarts returns an error if a task waits for what will not come.
func (j *Job) neverStarts(tasks []sighting) error {
	for _, t := range tasks {
		reason, partitions, _ := strings.Cut(t.reason, " ")
		hasOthers := strings.Contains(partitions, ",") // the reason may then hold for only one of them
		if advice, ok := hopeless[reason]; ok && t.state == pending && !hasOthers {
			return fmt.Errorf("job %v can never start (%s), and was cancelled; %s", j, reason, advice)
		}
	}
	return nil
}

// Follow waits until the job has ended, and says how each task did. Until then it keeps calling goOn with a count of
// the tasks' states. If ctx ends, or goOn returns false, it cancels the job and waits for that.
func (j *Job) Follow(ctx context.Context, goOn func(states string) bool) ([]Ending, error) {
	lastStates := map[taskID]string{}
	failures, isCancelled := 0, false
	var refusal error
	for ; ; time.Sleep(period) {
		tasks, err := j.look()
		for _, t := range tasks {
			lastStates[t.id] = t.state
		}
		if err == nil && len(unended(tasks)) == 0 {
			return j.endings(lastStates), refusal
		}
		if refusal == nil {
			refusal = j.neverStarts(tasks)
		}
		isWanted := err != nil || goOn(summary(tasks))
		if !isCancelled && (!isWanted || refusal != nil || ctx.Err() != nil) {
			cancelErr := j.Cancel()
			isCancelled = cancelErr == nil
			err = errors.Join(err, cancelErr)
		}
		if err == nil {
			failures = 0
			continue
		}
		failures++
		if failures > patience || ctx.Err() != nil && !isCancelled {
			return nil, fmt.Errorf("%w; job %v may still be running, and the same command follows it again", err, j)
		}
	}
}
