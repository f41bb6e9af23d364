package slurm

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sieverw/sieverw/internal/base/text"
)

// Task is a command to run on some node.
type Task struct {
	Name    string
	Command []string
}

// Request is what a job is to do. Its folder must be one that every node sees.
type Request struct {
	Folder  string
	Tasks   []Task
	Cores   int           // for each task
	Budget  time.Duration // for each task's own work; with none, the partition's time limit holds
	Options []string      // more for sbatch; they win over ours
}

// A task needs more than its budget: it loads the program and joins the store, and at the end it judges and saves.
const (
	spareTime  = 10 * time.Minute
	spareShare = 20 // one part in so many of the budget
)

// defaultArraySize is Slurm's default MaxArraySize, which serves if scontrol does not answer.
const defaultArraySize = 1001

// Submit submits the tasks, unless the job that was last submitted from the folder is still there.
// If Slurm cannot say whether it is, nothing is submitted.
func (r Request) Submit() (job *Job, resumed bool, err error) {
	if err := os.MkdirAll(r.Folder, 0o755); err != nil {
		return nil, false, err
	}
	lock, err := os.Open(r.Folder)
	if err != nil {
		return nil, false, err
	}
	defer lock.Close()
	_ = unix.Flock(int(lock.Fd()), unix.LOCK_EX) // some shared file systems have no locks

	last, live, err := Last(r.Folder)
	if err != nil {
		return nil, false, fmt.Errorf("%w; nothing was submitted, as the last job may still be there; try again", err)
	}
	if live {
		last.nameTasks(r.Tasks)
		return last, true, nil
	}
	if err := last.retire(); err != nil {
		return nil, false, err
	}
	job, err = r.submitArrays()
	return job, false, err
}

// submitArrays submits as many arrays as the cluster's limit on their size calls for: all of them, or none.
func (r Request) submitArrays() (*Job, error) {
	job := &Job{folder: r.Folder}
	for tasks := range slices.Chunk(r.Tasks, r.arraySize()) {
		a, err := r.submitArray(tasks, len(job.arrays) == 0)
		if err == nil {
			job.arrays = append(job.arrays, a)
			err = job.save()
		}
		if err != nil {
			return nil, errors.Join(err, job.Cancel())
		}
	}
	return job, nil
}

func (r Request) submitArray(tasks []Task, isFirst bool) (array, error) {
	log := laterLog
	if isFirst {
		log = firstLog
	}
	args := []string{
		"--parsable", "--job-name=sieverw", "--requeue", "--open-mode=append",
		fmt.Sprintf("--array=0-%d", len(tasks)-1),
		fmt.Sprintf("--cpus-per-task=%d", max(r.Cores, 1)),
		"--output=" + filepath.Join(strings.ReplaceAll(r.Folder, "%", "%%"), log),
	}
	if r.Budget > 0 {
		limit := r.Budget + r.Budget/spareShare + spareTime
		args = append(args, fmt.Sprintf("--time=%.0f", math.Ceil(limit.Minutes())))
	}
	out, err := command(script(tasks), "sbatch", append(args, r.Options...)...)
	if err != nil && strings.Contains(strings.ToLower(err.Error()), "time limit") {
		return array{}, fmt.Errorf("%w; %s", err, timeAdvice)
	}
	if err != nil {
		return array{}, err
	}
	arrays := parseArrays(out)
	if len(arrays) != 1 {
		return array{}, fmt.Errorf("sbatch gave no job id, but said %q; check the options given with --sbatch", out)
	}
	arrays[0].tasks = names(tasks)
	return arrays[0], nil
}

func names(tasks []Task) []string {
	list := make([]string, len(tasks))
	for i, task := range tasks {
		list[i] = task.Name
	}
	return list
}

// script returns an array's script. A task's command takes the shell's place, so that Slurm's signals reach it.
// Credentials travel in the environment, which sbatch passes on, and never in here.
func script(tasks []Task) string {
	var lines strings.Builder
	lines.WriteString("#!/bin/sh\ncase $SLURM_ARRAY_TASK_ID in\n")
	for i, task := range tasks {
		fmt.Fprintf(&lines, "%d) exec %s ;;\n", i, text.Command(task.Command...))
	}
	return lines.String() + "esac\n"
}

var (
	arrayLimit    = regexp.MustCompile(`(?m)(?:^MaxArraySize\s*= |\bmax_array_tasks=)(\d+)`)
	clusterOption = regexp.MustCompile(`^(-M|--clusters?=)`)
)

// arraySize returns how many tasks one array may have.
func (r Request) arraySize() int {
	args := slices.DeleteFunc(slices.Clone(r.Options), func(option string) bool { return !clusterOption.MatchString(option) })
	if cluster := os.Getenv("SBATCH_CLUSTERS"); cluster != "" && len(args) == 0 {
		args = []string{"--clusters=" + cluster}
	}
	settings, _ := command("", "scontrol", append(args, "show", "config")...)
	var limits []int
	for _, match := range arrayLimit.FindAllStringSubmatch(settings, -1) {
		if limit, _ := strconv.Atoi(match[1]); limit > 0 { // with none, arrays are off, and sbatch says so
			limits = append(limits, limit)
		}
	}
	if len(limits) == 0 {
		return defaultArraySize
	}
	return slices.Min(limits)
}
