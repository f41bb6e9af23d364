// Package slurm runs commands as the tasks of a Slurm job array. Slurm does all the scheduling.
package slurm

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sieverw/sieverw/internal/base/atomicfile"
	"github.com/sieverw/sieverw/internal/base/text"
)

// Array is a job array. Its folder must be one that every node sees.
type Array struct {
	Folder  string
	Tasks   [][]string // the command of each
	Cores   int        // for each
	Options []string   // more for sbatch
}

const jobFile = "job"

// Script returns the job script. A task's command takes the shell's place, so that Slurm's signals reach it.
// Credentials travel in the environment, which sbatch passes on, and never in here.
func (a Array) Script() string {
	var script strings.Builder
	script.WriteString("#!/bin/sh\ncase $SLURM_ARRAY_TASK_ID in\n")
	for i, task := range a.Tasks {
		fmt.Fprintf(&script, "%d) exec %s ;;\n", i, text.Command(task...))
	}
	return script.String() + "esac\n"
}

func command(ctx context.Context, input, name string, args ...string) (string, error) {
	var out, said bytes.Buffer
	c := exec.CommandContext(ctx, name, args...)
	c.Stdin, c.Stdout, c.Stderr = strings.NewReader(input), &out, &said
	if err := c.Run(); errors.Is(err, exec.ErrNotFound) {
		return "", fmt.Errorf("%s is not installed; install the package slurm-client, or leave out --slurm", name)
	} else if err != nil {
		return "", fmt.Errorf("%s failed: %s", name, strings.TrimSpace(said.String()))
	}
	return strings.TrimSpace(out.String()), nil
}

// Submit submits the array, unless the one that was last submitted from its folder is still there.
func (a Array) Submit(ctx context.Context) (id string, resumed bool, err error) {
	if id, live := Current(ctx, a.Folder); live {
		return id, true, nil
	} else if err := os.MkdirAll(a.Folder, 0o755); err != nil {
		return "", false, err
	}
	args := append([]string{
		"--parsable", "--job-name=sieverw", "--requeue", "--open-mode=append", fmt.Sprintf("--array=0-%d", len(a.Tasks)-1),
		fmt.Sprintf("--cpus-per-task=%d", max(a.Cores, 1)), "--output=" + filepath.Join(strings.ReplaceAll(a.Folder, "%", "%%"), "%a.log"),
	}, a.Options...)
	out, err := command(ctx, a.Script(), "sbatch", args...)
	if err != nil {
		return "", false, err
	}
	id, _, _ = strings.Cut(out, ";")
	return id, false, atomicfile.Write(filepath.Join(a.Folder, jobFile), []byte(id), 0o644)
}

// Current returns the job that was last submitted from a folder, and whether any of its tasks has yet to end.
func Current(ctx context.Context, folder string) (id string, live bool) {
	data, err := os.ReadFile(filepath.Join(folder, jobFile))
	if err != nil {
		return "", false
	}
	states, _ := States(ctx, string(data))
	return string(data), len(states) > 0
}

// States counts the tasks that have yet to end, by state.
func States(ctx context.Context, id string) (map[string]int, error) {
	out, err := command(ctx, "", "squeue", "--noheader", "--array", "--format=%T", "--jobs="+id)
	if err != nil && strings.Contains(err.Error(), "Invalid job id") {
		err = nil // Slurm has forgotten it
	}
	states := map[string]int{}
	for state := range strings.FieldsSeq(out) {
		states[strings.ToLower(state)]++
	}
	return states, err
}

// Cancel ends a job. Its tasks get SIGTERM, on which they save their work.
func Cancel(id string) error {
	_, err := command(context.Background(), "", "scancel", id)
	return err
}

// Follow waits until a job has ended, calling each with its tasks' states. If ctx ends, or each returns false, it cancels the job first.
func Follow(ctx context.Context, id string, each func(states string) bool) error {
	const period, patience = 2 * time.Second, 150
	for failures, cancelled := 0, false; ; time.Sleep(period) {
		states, err := States(context.Background(), id)
		if failures++; err == nil {
			failures = 0
		} else if failures > patience {
			return fmt.Errorf("%w; job %s may still be running, and the same command follows it again", err, id)
		} else {
			continue
		}
		if len(states) == 0 {
			return nil
		}
		var counts []string
		for _, state := range slices.Sorted(maps.Keys(states)) {
			counts = append(counts, fmt.Sprintf("%d %s", states[state], state))
		}
		if (!each(strings.Join(counts, ", ")) || ctx.Err() != nil) && !cancelled {
			cancelled = Cancel(id) == nil
		}
	}
}

// LastWords returns the last line of a task's log.
func LastWords(folder string, task int) string {
	data, _ := os.ReadFile(filepath.Join(folder, fmt.Sprintf("%d.log", task)))
	log := strings.TrimSpace(string(data))
	return log[strings.LastIndexByte(log, '\n')+1:]
}
