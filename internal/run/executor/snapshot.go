package executor

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/sieverw/sieverw/internal/abi"
)

// snapshotRecord says how well the snapshot has served.
type snapshotRecord struct {
	recent, passedOn int // of its recent runs, how many there were and how many it left to the fork server
	deaths           int
	slept            uint32 // milliseconds, in start-up
}

const (
	maxDeaths = 100
	// The snapshot is given up once it has passed on nine in ten of its recent runs, and at least so many.
	recentRuns, leastPassedOn = 4096, 16
)

// add counts a batch's runs. If they show that the snapshot does not pay, it returns one that was passed on.
func (r *snapshotRecord) add(runs []abi.Run) *abi.Run {
	var last *abi.Run
	for i := range runs {
		if runs[i].Status == abi.StatusUnsupported {
			r.passedOn++
			last = &runs[i]
		}
	}
	r.recent += len(runs)
	if r.passedOn < leastPassedOn || 10*r.passedOn <= 9*r.recent {
		last = nil
	}
	if r.recent > recentRuns {
		r.recent, r.passedOn = r.recent/2, r.passedOn/2
	}
	return last
}

func (e *Executor) hasSnapshot(process int) bool {
	return atomic.LoadUint32(&e.control.SnapshotIDs[process]) != 0
}

func (e *Executor) runFromSnapshot(o Options) ([]abi.Run, error) {
	if !e.hasSnapshot(abi.SnapshotProcess) {
		if err := e.retakeSnapshot(); err != nil {
			return nil, err
		}
	}
	process, err := e.processFor(o)
	if err != nil {
		return nil, err
	}
	if err := e.commandSnapshot(process, o); err != nil {
		return e.batch.finished(e.control), err
	}
	c := e.control
	spoilt := abi.Run{Status: abi.StatusUnsupported, Code: abi.ReasonMemory}
	if !e.hasSnapshot(process) && int(c.Done) < len(e.batch.spans) {
		spoilt.Code, spoilt.Detail = abi.ReasonDied, c.Seen.Death
		// The run took its process with it, perhaps by writing over the runtime.
		clear(e.counters)
		c.Runs[c.Done%abi.MaxBatch].Status = abi.StatusRunning
		c.Done++
	}
	runs := e.batch.collect(c, spoilt)
	if passedOn := e.record.add(runs); passedOn != nil && e.Kind == Auto {
		e.UseFork(Explain(passedOn))
	}
	return runs, nil
}

// commandSnapshot has the snapshot process run the batch, if it is alive. Its death counts as a reply.
func (e *Executor) commandSnapshot(process int, o Options) error {
	patience := e.post(o)
	replies := atomic.LoadUint32(&e.control.Replies)
	if e.reason != "" || !e.hasSnapshot(process) {
		return nil
	}
	err := e.commandSince(replies, process, abi.CommandRun, patience)
	if errors.Is(err, errStuck) {
		e.killSnapshot(process)
		return nil
	}
	return err
}

// takeSnapshot runs the program with the batch's first input, up to its first touch of it.
// If it does not get there, the run that is returned says what happened.
func (e *Executor) takeSnapshot(process int) (*abi.Run, error) {
	c := e.control
	e.batch.post(c)
	c.Doorbell[process] = 0
	err := e.command(abi.ServerProcess, abi.CommandSnapshot, startTimeout)
	run := c.Runs[0]
	if errors.Is(err, errStuck) {
		e.killSnapshot(process)
		run.Status, err = abi.StatusTimedOut, nil
	}
	if err == nil && e.hasSnapshot(process) {
		if process == abi.SnapshotProcess {
			e.StartUp, e.record.slept = e.CopyTrace(&run), run.Slept
		}
		return nil, nil
	}
	if err == nil && run.Status == abi.StatusRunning {
		run.Status, run.Code, run.Detail = abi.StatusUnsupported, abi.ReasonDied, c.Seen.Death
	}
	clear(e.counters)
	return &run, err
}

// retakeSnapshot replaces a snapshot process that died.
func (e *Executor) retakeSnapshot() error {
	death := describeDeath(e.control.Seen.Death)
	failure, err := e.takeSnapshot(abi.SnapshotProcess)
	e.record.deaths++
	switch {
	case failure != nil && failure.Status == abi.StatusUnsupported:
		e.UseFork(Explain(failure))
	case failure != nil:
		e.UseFork("the snapshot process " + death + ", and the program did not get to its input again")
	case e.record.deaths > maxDeaths:
		e.UseFork("the snapshot process keeps dying; the last one " + death)
	}
	return err
}

// killSnapshot ends the snapshot process, and waits for the word that it is gone.
func (e *Executor) killSnapshot(process int) {
	replies := atomic.LoadUint32(&e.control.Replies)
	id := int(atomic.LoadUint32(&e.control.StartingIDs[process]))
	if id != 0 && e.isSnapshotProcess(id) {
		_ = syscall.Kill(id, syscall.SIGKILL)
		_ = e.await(replies, startTimeout) // a later command meets any error again
	}
}

// isSnapshotProcess guards against an id that the program has overwritten: that process is a grandchild of the server.
func (e *Executor) isSnapshotProcess(id int) bool {
	return e.server != nil && parentOf(parentOf(id)) == e.server.pid
}

// parentOf returns 0 if there is no such process.
func parentOf(id int) int {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", id))
	_, rest, _ := strings.Cut(string(status), "\nPPid:")
	var parent int
	_, _ = fmt.Sscan(rest, &parent)
	return parent
}
