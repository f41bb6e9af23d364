// Package fuzzer runs a campaign: it mutates inputs, runs them under tripwires, and keeps what they find.
//
// A campaign is in INIT while it runs its seeds, in EXP while no known path leads to a target, and then in FUZZ.
package fuzzer

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/sieverw/sieverw/internal/run/executor"
)

// Tripwires says how a campaign is directed.
type Tripwires string

// The modes.
const (
	On    Tripwires = "on"    // every kind of direction
	Paper Tripwires = "paper" // the published method alone
	Off   Tripwires = "off"   // none; targets are only watched for
)

// Goal says what ends a campaign before its budget does.
type Goal string

// The goals.
const (
	Reach Goal = "reach" // every target is reached
	Crash Goal = "crash" // a crash is confirmed, in a run that reached a target if there are any
)

// Part is a part of the search that can be left out, to measure what it is worth.
type Part string

// The parts.
const (
	Solving   Part = "solving"   // comparison solving
	Tokens    Part = "tokens"    // the dictionary taken from the binary
	Frontier  Part = "frontier"  // tripwires inside functions
	Relevance Part = "relevance" // ignoring coverage that cannot matter
	Shares    Part = "shares"    // sound and unarmed runs
	Distance  Part = "distance"  // favouring what is near a target
	Focus     Part = "focus"     // cutting inputs down to what gets them to an obstacle
	Values    Part = "values"    // variety in the values compared at a target
)

// Options describes a campaign. Only Command and Folder are needed.
type Options struct {
	Command      []string // the rewritten program and its arguments; "@@" stands for the input file
	Folder       string
	Seeds        string
	Targets      []string
	DebugFiles   []string // more files and folders in which to look for the targets' symbols and lines
	Dictionaries []string

	Duration time.Duration
	Runs     uint64 // with one worker, a campaign that is limited this way repeats exactly
	StopOn   Goal
	Seed     uint64
	Workers  int

	Executor  string // auto, snapshot or fork
	Tripwires Tripwires
	Without   []Part
	Timeout   time.Duration // 0 works one out from the seeds
	MaxLen    int
	Memory    uint64 // bytes

	InputName  string // the name that the program wants its input under
	WorkFolder string
	Writable   []string
	Network    bool

	Store      string // a folder or an s3:// address through which campaigns share
	WorkerName string // this campaign's name in the store
	// Part, from 1, and Parts divide the targets among campaigns that share. Each aims at its own, and watches for the rest.
	Part, Parts int
	// TotalBudget counts the folder's earlier campaigns against Duration and Runs, as a job that is requeued needs.
	TotalBudget bool
	// Gather only takes in the seeds and what the store holds, and mutates nothing.
	Gather bool

	// Progress, if set, is called a few times a second, and Log with each event worth telling. They are never called at once.
	Progress func(*Status)
	Log      func(string)
}

// Defaults of Options.
const (
	DefaultMaxLen = 1 << 20
	DefaultMemory = 2 << 30
)

// errDone ends a worker when the campaign is over.
var errDone = errors.New("the campaign is over")

// Run runs or resumes a campaign until its goal or its budget is met, or ctx is done. Everything is saved when it returns.
func Run(ctx context.Context, o Options) (*Status, error) {
	c, err := prepare(o)
	if err != nil {
		return nil, err
	}
	defer c.folder.Close()
	ctx, c.stop = context.WithCancel(ctx)
	defer c.stop()
	if c.TotalBudget {
		c.claimed.Store(min(c.earlier.Runs, c.Runs))
	}
	if c.Duration > 0 {
		if c.TotalBudget {
			c.Duration -= time.Duration(c.earlier.Seconds * float64(time.Second))
		}
		timer := time.AfterFunc(c.Duration-time.Since(c.began), c.stop)
		defer timer.Stop()
	}
	seen := neighbours{}
	seen.collect(c)
	failures := make([]error, c.Workers+2)
	var workers, helpers sync.WaitGroup
	start := func(group *sync.WaitGroup, index int, work func() error) {
		group.Go(func() {
			if err := work(); err != nil && !errors.Is(err, errDone) && !errors.Is(err, executor.ErrInterrupted) {
				failures[index] = err
				c.stop()
			}
		})
	}
	for i := range c.Workers {
		start(&workers, i, func() error { return runWorker(ctx, c, i) })
	}
	helping, dismiss := context.WithCancel(context.Background())
	start(&helpers, c.Workers, func() error { return c.report(helping) })
	start(&helpers, c.Workers+1, func() error { return c.exchange(helping, seen) })
	workers.Wait()
	dismiss()
	helpers.Wait()
	status := c.status(false)
	err = c.save(status, true)
	c.leaveStore()
	for _, failure := range append(failures, err) {
		if failure != nil {
			return status, failure
		}
	}
	return status, nil
}

// runWorker is one worker's whole campaign.
func runWorker(ctx context.Context, c *campaign, index int) error {
	if index == 0 {
		defer c.openGate() // also if it fails, so that the others do not wait for ever
	}
	w, err := newWorker(c, index)
	if err != nil {
		return err
	}
	defer w.close()
	defer context.AfterFunc(ctx, w.executor.Interrupt)()
	for err = w.initialise(); err == nil && ctx.Err() == nil && !c.Gather; {
		if err = w.learnFromOthers(); err == nil {
			err = w.reviewSlow()
		}
		if err == nil {
			err = w.fuzz(w.choose())
		}
		w.publish()
	}
	return err
}
