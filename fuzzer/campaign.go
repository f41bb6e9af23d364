package fuzzer

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/fuzzer/internal/cover"
	"github.com/sieverw/sieverw/fuzzer/internal/exchange"
	"github.com/sieverw/sieverw/fuzzer/internal/finding"
	"github.com/sieverw/sieverw/fuzzer/internal/runner"
	"github.com/sieverw/sieverw/internal/base/parallel"
	"github.com/sieverw/sieverw/internal/base/text"
	"github.com/sieverw/sieverw/internal/run/cpu"
	"github.com/sieverw/sieverw/internal/run/sandbox"
)

// campaign is what its workers share. Each piece guards its own state, and the fields do not change once it is open.
type campaign struct {
	options Options
	began   time.Time
	teller  *teller
	subject *subject
	folder  *folder

	budget     *runner.Budget
	total      *cover.Total
	book       *finding.Book
	backlog    *finding.Backlog
	board      *exchange.Board
	store      *exchange.Store
	neighbours *exchange.Neighbours
	steering   *steering
	seeded     *gate
	cores      *cpu.Watch
	isClient   atomic.Bool // the program has called its peer, as the first worker has seen at its start
}

// openCampaign checks everything that the user gave before it changes anything. stop ends the campaign.
func openCampaign(ctx context.Context, o Options, stop func()) (*campaign, error) {
	if err := o.Validate(); err != nil {
		return nil, err
	}
	tell := &teller{onLog: o.Log, onProgress: o.Progress}
	if len(o.Command) == 0 {
		var err error
		o, err = o.continuing(tell)
		if err != nil {
			return nil, err
		}
	}
	o = o.withDefaults()
	c := &campaign{
		options: o, began: time.Now(), teller: tell,
		board: exchange.NewBoard(o.Workers), seeded: newGate(), cores: cpu.NewWatch(o.Workers),
	}
	err := c.prepareUnlessStopped(ctx)
	if err != nil {
		return nil, err
	}
	c.folder, err = claimFolder(o.Folder, c.subject, o.settings())
	if err != nil {
		return nil, err
	}
	if !o.repeats() {
		c.neighbours = exchange.NewNeighbours(o.Folder, o.MaxLen, c.board)
	}
	c.total = cover.NewTotal(int(c.subject.program.Counters))
	c.book = finding.NewBook(finding.BookConfig{
		Targets: c.subject.targetNames(), Save: c.saveFinding, Remove: c.folder.inputs.Remove,
		IsSite:  func(i int) bool { return c.subject.targets[i].Callee != "" },
		Seconds: c.seconds, Log: c.teller.log,
		StopOnReach: o.StopOn == Reach, StopOnCrash: o.StopOn == Crash,
		Stop: func() {
			c.budget.Close() // at once, so that a campaign that must repeat ends at the same run
			if !o.repeats() {
				stop()
			}
		},
	})
	c.steering = newSteering(c)
	c.resume()
	for _, warning := range sandbox.Missing() {
		c.teller.log("warning: %s", warning)
	}
	return c, nil
}

// prepare reads what the user gave, and changes nothing.
func (c *campaign) prepare(ctx context.Context) (err error) {
	o := &c.options
	c.subject, err = openSubject(ctx, o, c.teller)
	if err != nil {
		return err
	}
	c.store, err = exchange.Connect(exchange.StoreConfig{
		Address: o.Store, InstanceRole: o.InstanceRole, Name: o.WorkerName, Folder: o.Folder,
		Program: c.subject.program, Board: c.board, Gather: o.Gather, Log: c.teller.log,
	})
	return err
}

// prepareUnlessStopped does not wait for a large program or a slow store once the campaign is over.
func (c *campaign) prepareUnlessStopped(ctx context.Context) error {
	const patience = 700 * time.Millisecond
	done := make(chan error, 1)
	go func() { done <- parallel.Catch(func() error { return c.prepare(ctx) }) }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
	}
	select {
	case err := <-done:
		return err
	case <-time.After(patience):
		c.teller.silence()
		return errors.New("the campaign was over before its program was open, so nothing ran; give it more time")
	}
}

// resume takes up the counts, findings and edges of earlier campaigns in the folder.
func (c *campaign) resume() {
	earlier := &c.folder.earlier
	used := uint64(0)
	if c.options.TotalBudget {
		used = earlier.status.Runs
	}
	c.budget = runner.NewBudget(c.options.Runs, used)
	c.book.Resume(earlier.past())
	c.backlog = finding.NewBacklog(finding.Audit{
		Judged: earlier.status.Judged, FirstUnjudged: earlier.status.FirstUnjudged, Disagreements: earlier.status.Disagreements,
	})
	for _, name := range earlier.queue {
		if corpus.ID(name) >= earlier.status.FirstUnjudged {
			c.backlog.AddEntry(c.folder.entryPath(name), corpus.ID(name))
		}
	}
	c.board.AddEdges(earlier.edges)
	c.store.OfferEarlier()
	if len(earlier.queue) > 0 {
		c.teller.log("resuming with %d inputs from %s", len(earlier.queue), c.options.Folder)
	}
}

// seconds is the campaign's age, with its earlier sittings.
func (c *campaign) seconds() float64 {
	return c.folder.earlier.status.Seconds + time.Since(c.began).Seconds()
}

// timeLeft counts the earlier sittings against the duration.
func (c *campaign) timeLeft() time.Duration {
	return c.options.Duration - time.Duration(c.seconds()*float64(time.Second))
}

// dated ends an input's description with when it was found. A campaign that must repeat counts that in runs.
func (c *campaign) dated(description string) string {
	const millisPerSecond = 1000
	if c.options.repeats() {
		return fmt.Sprintf("%s,execs:%d", description, c.folder.earlier.status.Runs+c.budget.Used())
	}
	return fmt.Sprintf("%s,time:%d", description, int64(millisPerSecond*c.seconds()))
}

func (c *campaign) saveFinding(kind corpus.Kind, description string, data []byte) (string, error) {
	data = c.subject.form.Stored(data)
	name, err := c.folder.inputs.Save(kind, c.dated(description), data)
	if err == nil {
		c.store.Offer(kind, description, data)
	}
	return name, err
}

// teller calls Options.Log and Options.Progress, never two at once.
type teller struct {
	mutex      sync.Mutex
	onLog      func(string)
	onProgress func(*Status)
}

func (t *teller) log(format string, args ...any) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.onLog != nil {
		t.onLog(text.Safe(fmt.Sprintf(format, args...)))
	}
}

// silence drops all that is told from now on.
func (t *teller) silence() {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.onLog, t.onProgress = nil, nil
}

func (t *teller) progress(s *Status) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.onProgress != nil {
		t.onProgress(s)
	}
}

// gate holds the other workers back until the first has run the seeds, which give the timeouts.
type gate struct {
	once   sync.Once
	opened chan struct{}
	limits runner.Limits
}

func newGate() *gate { return &gate{opened: make(chan struct{})} }

// open lets them go on. Only the first call counts, and zero limits say that the first worker has failed.
func (g *gate) open(limits runner.Limits) {
	g.once.Do(func() {
		g.limits = limits
		close(g.opened)
	})
}

func (g *gate) wait() (limits runner.Limits, ok bool) {
	<-g.opened
	return g.limits, g.limits != runner.Limits{}
}
