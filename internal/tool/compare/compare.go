// Package compare runs fuzzers against each other on equal resources, and judges what they find on one neutral build.
package compare

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/sieverw/sieverw/corpus"
)

// Scheduler runs the trials of a comparison that have no result yet.
type Scheduler func(context.Context, *Run) error

// Options describes a comparison.
type Options struct {
	File      string // the experiment
	Folder    string
	Jobs      int       // trials at once on this machine
	Scheduler Scheduler // if set, it runs the trials elsewhere
	Log       func(string)
}

// Validate says what is wrong with the options, in the words of the command line.
func (o Options) Validate() error {
	if o.Jobs < 1 {
		return errors.New("-j takes a number above 0")
	}
	return nil
}

// Run is an experiment and the folder that holds its builds and results.
type Run struct {
	*Experiment
	File   string
	Folder string // absolute
	Log    func(string)
}

func (o Options) open() (*Run, error) {
	if err := o.Validate(); err != nil {
		return nil, err
	}
	experiment, err := Load(o.File)
	if err != nil {
		return nil, err
	}
	folder, err := filepath.Abs(o.Folder)
	return &Run{Experiment: experiment, File: o.File, Folder: folder, Log: o.Log}, err
}

// Compare makes the builds, runs the trials that are left, and writes the results into the folder.
func Compare(ctx context.Context, o Options) (*Summary, error) {
	r, err := o.open()
	if err != nil {
		return nil, err
	}
	folder, err := corpus.Lock(r.Folder)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	if err := r.prepare(ctx); err != nil {
		return nil, err
	}
	if o.Scheduler != nil {
		err = o.Scheduler(ctx, r)
	} else {
		err = r.runAll(ctx, r.all(), o.Jobs)
	}
	if err != nil {
		return nil, err
	}
	summary, err := r.Summarise()
	if err != nil {
		return nil, err
	}
	return summary, summary.Write(r.Folder)
}

// RunTrial runs one trial with the builds that are there, as a task of a job does.
func RunTrial(ctx context.Context, o Options, name string) error {
	r, err := o.open()
	if err != nil {
		return err
	}
	trials := r.all()
	i := slices.IndexFunc(trials, func(t Trial) bool { return t.String() == name })
	if i < 0 {
		return fmt.Errorf("%s has no trial %q; its first is %v", o.File, name, trials[0])
	}
	return r.runAll(ctx, trials[i:i+1], 1)
}

// Unfinished lists the trials that have no result yet.
func (r *Run) Unfinished() []Trial {
	return slices.DeleteFunc(r.all(), func(t Trial) bool { return r.Result(t) != nil })
}
