package slurm

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/sieverw/sieverw/internal/base/atomicfile"
	"github.com/sieverw/sieverw/internal/base/limited"
)

// What a job's folder holds.
const (
	jobFile       = "job"        // a line for each array, as sbatch printed it
	tasksFile     = "tasks.json" // the names of each array's tasks
	cancelledFile = "cancelled"  // it is there if the job was cancelled on purpose
	firstLog      = "%a.log"
	laterLog      = "%A_%a.log" // each array counts its tasks from zero

	maxRecord = 16 << 20
)

// Job is the arrays that were submitted for one request.
type Job struct {
	folder string
	arrays []array
}

type array struct {
	id      string
	cluster string // empty for the default one
	tasks   []string
}

// taskNames is the content of tasksFile.
type taskNames struct {
	Version int        `json:"version"`
	Arrays  [][]string `json:"arrays"`
}

var arrayLine = regexp.MustCompile(`(?m)^(\d+)(?:;(\S+))?\s*$`)

// parseArrays reads lines of "ID" or "ID;CLUSTER", and skips what a site's wrapper prints around them.
func parseArrays(lines string) (arrays []array) {
	for _, match := range arrayLine.FindAllStringSubmatch(lines, -1) {
		arrays = append(arrays, array{id: match[1], cluster: match[2]})
	}
	return arrays
}

// where gives the options that lead Slurm's commands to the array's cluster.
func (a array) where() []string {
	if a.cluster == "" {
		return nil
	}
	return []string{"--clusters=" + a.cluster}
}

func (j *Job) String() string {
	ids := make([]string, len(j.arrays))
	for i, a := range j.arrays {
		ids[i] = a.id
	}
	return strings.Join(ids, ",")
}

func (j *Job) path(name string) string { return filepath.Join(j.folder, name) }

func (j *Job) save() error {
	var lines []string
	stored := taskNames{Version: 1}
	for _, a := range j.arrays {
		lines = append(lines, strings.TrimSuffix(a.id+";"+a.cluster, ";"))
		stored.Arrays = append(stored.Arrays, a.tasks)
	}
	data, err := json.Marshal(stored)
	if err != nil {
		return err
	}
	if err := atomicfile.Write(j.path(jobFile), []byte(strings.Join(lines, "\n")), 0o644); err != nil {
		return err
	}
	return atomicfile.Write(j.path(tasksFile), data, 0o644)
}

// Last returns the job that was last submitted from a folder, which may be an empty one, and whether it has yet to end.
func Last(folder string) (job *Job, live bool, err error) {
	job = &Job{folder: folder}
	lines, err := limited.ReadFile(job.path(jobFile), maxRecord)
	if errors.Is(err, fs.ErrNotExist) {
		return job, false, nil
	}
	if err != nil {
		return nil, false, err
	}
	job.arrays = parseArrays(string(lines))
	if len(job.arrays) == 0 {
		return nil, false, fmt.Errorf("%s holds no job id; delete it once its job has ended", job.path(jobFile))
	}
	tasks, err := job.look()
	return job, len(unended(tasks)) > 0, err
}

// nameTasks gives a job that was read from its folder the names of its tasks.
// A folder from before tasksFile has one array, whose tasks are taken to be those that are asked for now.
func (j *Job) nameTasks(asked []Task) {
	var stored taskNames
	data, _ := limited.ReadFile(j.path(tasksFile), maxRecord)
	if json.Unmarshal(data, &stored) != nil || len(stored.Arrays) != len(j.arrays) {
		stored.Arrays = [][]string{names(asked)}
	}
	for i, tasks := range stored.Arrays {
		j.arrays[i].tasks = tasks
	}
}

// retire moves the files of a job that has ended into a folder of their own, so that none is taken for the next job's.
func (j *Job) retire() error {
	if len(j.arrays) == 0 {
		return nil
	}
	entries, err := os.ReadDir(j.folder)
	if err != nil {
		return err
	}
	archive := j.path("job-" + j.arrays[0].id)
	failures := []error{os.MkdirAll(archive, 0o755)}
	for _, entry := range entries {
		if name := entry.Name(); strings.HasSuffix(name, ".log") || name == tasksFile || name == cancelledFile {
			failures = append(failures, os.Rename(j.path(name), filepath.Join(archive, name)))
		}
	}
	return errors.Join(failures...)
}

// Cancel ends a job on purpose. Its tasks get SIGTERM, on which they save their work.
func (j *Job) Cancel() error {
	if len(j.arrays) == 0 {
		return nil
	}
	// The note comes first, so that a follower in another process never sees the end without it.
	// Without the note that follower reports the cancellation as a fault, which is no reason to let the job run on.
	_ = atomicfile.Write(j.path(cancelledFile), nil, 0o644)
	var failures []error
	for _, a := range j.arrays {
		_, err := command("", "scancel", append(a.where(), a.id)...)
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

// WasCancelled reports whether Cancel was called, by any process.
func (j *Job) WasCancelled() bool {
	_, err := os.Stat(j.path(cancelledFile))
	return err == nil
}
