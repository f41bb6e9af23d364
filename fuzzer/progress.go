package fuzzer

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/sieverw/sieverw/fuzzer/internal/advice"
	"github.com/sieverw/sieverw/fuzzer/internal/exchange"
	"github.com/sieverw/sieverw/fuzzer/internal/queue"
	"github.com/sieverw/sieverw/fuzzer/internal/runner"
	"github.com/sieverw/sieverw/internal/campaign/record"
	"github.com/sieverw/sieverw/internal/run/cpu"
	"github.com/sieverw/sieverw/internal/run/executor"
	"github.com/sieverw/sieverw/internal/run/sieve"
)

// How often progress is told, and then in such ticks, how often the status and the knowledge are saved, and the
// knowledge first.
const (
	tick                          = time.Second / 4
	statusTicks                   = 4
	knowledgeTicks, knowledgeFrom = 60, 20
)

// view is what a worker shows of itself.
type view struct {
	sieve   sieve.Summary
	runs    *runner.Meter // nil at first; its counts go on while a turn does
	limits  runner.Limits
	queue   queue.Counts
	blocked []*advice.Blocked // by target

	queued, fuzzed, indirectEdges int
	executor                      executor.Kind
	advice                        []string
	forkReason                    string
	forkRuns, prefixRuns, checked uint64
}

// progress gathers the workers' views, and tells and saves the campaign's status.
type progress struct {
	campaign    *campaign
	instance    *exchange.Instance
	beganCycles uint64
	branches    *branches // one status is made at a time

	mutex sync.Mutex
	views []view // by worker
}

func newProgress(c *campaign) *progress {
	earlier := &c.folder.earlier.status
	instance := exchange.NewInstance(c.options.Folder, c.subject.program.Shown()[0].Name, earlier.Seconds, earlier.Runs)
	start := view{sieve: sieve.Summary{State: sieve.Init}, executor: executor.Kind(c.options.Executor)}
	return &progress{
		campaign:    c,
		instance:    instance,
		branches:    newBranches(c.subject),
		beganCycles: cpu.Cycles(),
		views:       slices.Repeat([]view{start}, c.options.Workers),
	}
}

// publish replaces a worker's view.
func (p *progress) publish(worker int, v view) {
	p.mutex.Lock()
	before := p.views[worker]
	p.views[worker] = v
	p.mutex.Unlock()
	if worker == 0 && v.executor == executor.Fork && before.executor != executor.Fork {
		p.campaign.teller.log("using the fork server: %s", v.forkReason)
	}
	if worker == 0 {
		for _, advice := range v.advice[len(before.advice):] {
			p.campaign.teller.log("advice: %s", advice)
		}
	}
}

func (p *progress) look(running bool) *moment {
	c := p.campaign
	p.mutex.Lock()
	defer p.mutex.Unlock()
	m := &moment{
		campaign: c, running: running, branches: p.branches, views: slices.Clone(p.views),
		findings: c.book.Summary(), audit: c.backlog.Summary(), cycles: cpu.Cycles() - p.beganCycles,
	}
	m.edges, m.lastFind = c.total.Edges()
	return m
}

// report tells of progress and saves it, until ctx is done.
func (p *progress) report(ctx context.Context) error {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for n := 0; ; n++ {
		m := p.look(true)
		status := m.status()
		if n%statusTicks == 0 {
			if err := p.save(m, status, n%knowledgeTicks == knowledgeFrom); err != nil {
				return err
			}
		}
		p.campaign.teller.progress(status)
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
	}
}

// finish saves everything, once the workers and report have ended.
func (p *progress) finish() (*Status, error) {
	m := p.look(false)
	status := m.status()
	return status, p.save(m, status, true)
}

func (p *progress) save(m *moment, status *Status, knowledge bool) error {
	c := p.campaign
	if !c.folder.isOurs() {
		return nil
	}
	if err := record.Write(c.folder.path, record.StatusFile, status); err != nil {
		return err
	}
	if err := p.instance.Write(m.figures(status)); err != nil {
		return err
	}
	c.store.SetStatus(status)
	knowsLess := status.State == string(sieve.Init) && len(c.folder.earlier.queue) > 0
	if !knowledge || knowsLess {
		return nil
	}
	return c.folder.saveKnowledge(c.board.Edges(), c.total.Buckets())
}
