package slurm

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
)

// Ending is how a task ended.
type Ending struct {
	Task    string
	Started bool

	state     string // empty if Slurm forgot the task before it was seen to end
	log       string
	lastWords string
}

// Completed reports whether Slurm saw the task exit by itself, with status 0.
func (e Ending) Completed() bool { return e.state == completed }

// Cancelled reports whether someone cancelled the task.
func (e Ending) Cancelled() bool { return e.state == cancelled }

// Forgotten reports whether there is no word of how the task ended.
func (e Ending) Forgotten() bool { return e.state == "" }

// Fault describes the ending of a task that left its work undone.
func (e Ending) Fault() string {
	how := ""
	if !e.Forgotten() {
		how = " (" + strings.ToLower(e.state) + ")"
	}
	switch {
	case e.state == timedOut:
		return e.Task + " hit its time limit; the same command goes on, and --sbatch=--time=MINUTES sets the limit"
	case !e.Started:
		return fmt.Sprintf("%s never started%s; check that every node can write to %s", e.Task, how, e.log)
	}
	return fmt.Sprintf("%s ended early%s, saying %q; see %s", e.Task, how, e.lastWords, e.log)
}

// endings joins what Slurm last said of each task with what its log says.
func (j *Job) endings(states map[taskID]string) (endings []Ending) {
	for i, a := range j.arrays {
		pattern := laterLog
		if i == 0 {
			pattern = firstLog
		}
		for index, task := range a.tasks {
			name := strings.NewReplacer("%A", a.id, "%a", strconv.Itoa(index)).Replace(pattern)
			e := Ending{Task: task, log: j.path(name)}
			if state := states[taskID{i, index}]; slices.Contains(endStates, state) {
				e.state = state
			}
			e.readLog()
			endings = append(endings, e)
		}
	}
	return endings
}

// readLog looks at the end of the log, which Slurm makes when it starts the task, and in which it notes a time limit.
func (e *Ending) readLog() {
	const tailSize = 8 << 10
	file, err := os.Open(e.log)
	if err != nil {
		return
	}
	defer file.Close()
	e.Started = true
	_, _ = file.Seek(-tailSize, io.SeekEnd) // a shorter log is read from its start
	data, _ := io.ReadAll(io.LimitReader(file, tailSize))
	tail := strings.TrimSpace(string(data))
	e.lastWords = tail[strings.LastIndexByte(tail, '\n')+1:]
	if e.Forgotten() && strings.Contains(tail, "DUE TO TIME LIMIT") {
		e.state = timedOut
	}
}
