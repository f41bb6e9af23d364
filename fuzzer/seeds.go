package fuzzer

import (
	"cmp"
	"slices"
	"time"

	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/fuzzer/internal/finding"
	"github.com/sieverw/sieverw/fuzzer/internal/queue"
	"github.com/sieverw/sieverw/fuzzer/internal/runner"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/base/limited"
)

const (
	seedTimeout = 3 * time.Second
	// A run may take runsOfSlowest times as long as the slowest seed, and a hang lasts hangOfRun times as long as that.
	runsOfSlowest, hangOfRun = 5, 2
	// repeatableTimeout is long enough that a busy machine does not change what a campaign finds.
	repeatableTimeout = 250 * time.Millisecond

	skippingSeed = "skipping the seed %s: %s"
)

// seedLimits are those that hold until the seeds have run.
func seedLimits(given time.Duration) runner.Limits {
	timeout := cmp.Or(given, seedTimeout)
	return runner.Limits{Run: timeout, Hang: timeout}
}

// limitsFor works a campaign's timeouts out from its slowest seed, unless the user gave one.
func limitsFor(o *Options, slowest time.Duration) runner.Limits {
	if o.Timeout != 0 {
		return seedLimits(o.Timeout)
	}
	run := max(finding.MinTimeout, runsOfSlowest*slowest.Round(time.Millisecond))
	if o.repeats() {
		run = max(run, repeatableTimeout)
	}
	return runner.Limits{Run: run, Hang: max(finding.MinHangTimeout, hangOfRun*run)}
}

// middleSeed returns a seed of the usual size, or else what the command line gives. Like the samples, it is in its stored form.
func (s *subject) middleSeed() []byte {
	if len(s.seeds) == 0 {
		return s.reader.Sample()
	}
	data, _ := limited.ReadFile(s.seeds[len(s.seeds)/2].Path, corpus.MaxInput) // seeding tells of one that cannot be read
	return firstOf(s.reader, data)
}

// samples returns the middle seed, and a few others from all over the list.
func (s *subject) samples() [][]byte {
	const others = 3 // each costs a traced run at the start, for a program that may execute another
	samples := [][]byte{s.middleSeed()}
	for i := 0; i < len(s.seeds); i += (len(s.seeds) + others - 1) / others {
		if i == len(s.seeds)/2 {
			continue
		}
		if data, err := limited.ReadFile(s.seeds[i].Path, corpus.MaxInput); err == nil {
			samples = append(samples, firstOf(s.reader, data))
		}
	}
	return samples
}

// seeding runs what a campaign starts from.
type seeding struct {
	campaign *campaign
	search   *search
	publish  func()
}

// run runs what earlier campaigns kept, then the user's seeds, and returns the timeouts that those suggest.
func (s seeding) run() (runner.Limits, error) {
	c := s.campaign
	if err := s.resume(); err != nil {
		return runner.Limits{}, err
	}
	var slowest time.Duration
	for _, seed := range c.subject.seeds {
		c.backlog.AddSeed(seed.Path)
		took, err := s.tryFile(seed.Path, queue.Origin{Source: "orig:" + corpus.Label(seed.Path)})
		if err != nil {
			return runner.Limits{}, err
		}
		slowest = max(slowest, took)
	}
	sample, source := c.subject.reader.Sample(), "orig:empty"
	isGiven := slices.ContainsFunc(c.subject.reader.Samples, func(part []byte) bool { return len(part) > 0 })
	if isGiven {
		source = "orig:command"
	}
	if len(s.search.queue.Entries) == 0 || len(c.subject.seeds) == 0 || isGiven {
		took, err := s.try(c.subject.form.Marked(sample), queue.Origin{Source: source})
		if err != nil {
			return runner.Limits{}, err
		}
		slowest = max(slowest, took)
	}
	limits := limitsFor(&c.options, slowest)
	return limits, c.folder.describe(limits.Hang)
}

// resume takes no times from the earlier queue, which has inputs that only just finish.
func (s seeding) resume() error {
	f := s.campaign.folder
	for _, name := range f.earlier.queue {
		if _, err := s.tryFile(f.entryPath(name), queue.Origin{Name: name}); err != nil {
			return err
		}
	}
	for _, earlier := range f.earlier.findings {
		if err := s.search.examiner.Recall(earlier); err != nil {
			return err
		}
	}
	return s.search.examiner.KeepUp()
}

func (s seeding) tryFile(path string, from queue.Origin) (slowest time.Duration, _ error) {
	data, err := limited.ReadFile(path, corpus.MaxInput)
	if err != nil {
		s.campaign.teller.log(skippingSeed, path, corpus.Cause(err))
		return 0, nil
	}
	inputs, warning := [][]byte{data}, ""
	if from.Name == "" {
		inputs, warning = s.campaign.reader().Read(data)
	}
	if warning != "" {
		s.campaign.teller.log("warning: the seed %s: %s", path, warning)
	}
	for _, input := range inputs {
		took, err := s.try(s.campaign.subject.form.Marked(input), from)
		if err != nil {
			return 0, err
		}
		slowest = max(slowest, took)
	}
	return slowest, nil
}

// try returns how long a seed that ends by itself took.
func (s seeding) try(data []byte, from queue.Origin) (took time.Duration, err error) {
	began, queued := time.Now(), from.Name != ""
	r, err := s.search.runs.One(data, runner.Options{From: from, Learn: true, Trace: queued})
	if err != nil {
		return 0, err
	}
	// A real process takes long to be seen as idle, unless its peer says when.
	if r.Finished() && (r.Facts&abi.FactIdle == 0 || s.campaign.subject.form.IsSession()) {
		took = time.Since(began)
	}
	s.publish()
	if queued || s.search.reviewer.Wants(&r.Run) {
		if err := s.search.reviewer.Review(r); err != nil {
			return 0, err
		}
	}
	return took, s.search.examiner.KeepUp()
}
