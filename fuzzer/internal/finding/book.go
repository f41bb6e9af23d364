// Package finding decides which runs are crashes, hangs and reaches, confirms them, and saves them.
package finding

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/run/control"
	"github.com/sieverw/sieverw/internal/run/trace"
)

const (
	// reachesKept is for each of a few targets. Of more, each gets its part, and at least leastKept, as each costs a fresh process.
	reachesKept, keptInAll, leastKept = 16, 256, 1
	latestListed                      = 20 // findings, in a Summary
)

// reachedField is in the name of a crash that passed a target.
const reachedField = "reached"

// BookConfig says where findings go.
type BookConfig struct {
	Targets []string              // their names
	IsSite  func(target int) bool // if it is set, it says which are call sites, and need a proof
	Save    func(kind corpus.Kind, description string, data []byte) (name string, err error)
	Remove  func(kind corpus.Kind, name string) error
	Seconds func() float64 // the campaign's age
	Log     func(format string, args ...any)

	// Stop is called once the goal is met: every target is reached, or a crash has reached one if there are any.
	StopOnReach, StopOnCrash bool
	Stop                     func()
}

// Target is what is known of one.
type Target struct {
	Name    string
	Reached bool
	First   float64 // the campaign's age at the first reach, in this sitting or an earlier one
	Inputs  int
	Input   string // the name of the first, or of a call site's proof
	// Controlled is nil until a call site has its proof.
	Controlled []control.Argument
}

// Summary is a book at one moment.
type Summary struct {
	Targets                       []Target
	Crashes, Hangs                int
	Unconfirmed, UnconfirmedSaved int
	LastCrash, LastHang           time.Time
	Latest                        []string // in words
	GoalMet                       bool
}

// Book holds the findings of a whole campaign. Goroutines may share it.
type Book struct {
	config BookConfig

	mutex        sync.Mutex
	summary      Summary
	causes       map[cause]bool
	saved        map[savedKey]string // names
	hangCounters map[abi.Counter]bool
	doubts       doubts
	unproven     map[int][]byte // the call sites that are reached and have no proof, with an input of each
	pastProofs   map[string]Proof
}

// cause is kept once, and once more if a later crash for it has reached a target.
type cause struct {
	id      string
	reached bool
}

// NewBook returns an empty book.
func NewBook(c BookConfig) *Book {
	b := &Book{
		config:       c,
		causes:       map[cause]bool{},
		saved:        map[savedKey]string{},
		hangCounters: map[abi.Counter]bool{},
		doubts:       newDoubts(),
		unproven:     map[int][]byte{},
	}
	for _, name := range c.Targets {
		b.summary.Targets = append(b.summary.Targets, Target{Name: name})
	}
	return b
}

// Summary returns a copy of the counts.
func (b *Book) Summary() Summary {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	s := b.summary
	s.Targets, s.Latest = slices.Clone(s.Targets), slices.Clone(s.Latest)
	return s
}

// Reached reports whether a target is.
func (b *Book) Reached(target int) bool {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.summary.Targets[target].Reached
}

// savedKey is the same for two findings of one kind that have the same bytes.
type savedKey [sha256.Size]byte

func keyOf(kind corpus.Kind, data []byte) savedKey {
	return sha256.Sum256(append([]byte(kind), data...))
}

// keep saves a finding and returns its name, or "" if the same bytes are there already. The caller holds the mutex.
func (b *Book) keep(kind corpus.Kind, description string, key savedKey, data []byte) (string, error) {
	if b.saved[key] != "" {
		return "", nil
	}
	name, err := b.config.Save(kind, description, data)
	if err == nil {
		b.saved[key] = name
	}
	return name, err
}

// tell logs a finding and lists it. The caller holds the mutex.
func (b *Book) tell(format string, args ...any) {
	latest := append(b.summary.Latest, fmt.Sprintf(format, args...))
	b.summary.Latest = latest[max(len(latest)-latestListed, 0):]
	b.config.Log(format, args...)
}

// finish ends the campaign. The caller holds the mutex.
func (b *Book) finish() {
	b.summary.GoalMet = true
	b.config.Stop()
}

// addCrash keeps a confirmed crash if its cause is new.
func (b *Book) addCrash(crash *trace.Crash, reached bool, input []byte) error {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	id := crash.Cause()
	if !b.causes[cause{id, reached}] && !b.causes[cause{id, true}] {
		description := fmt.Sprintf("sig:%02d,%s:%s", crash.Signal, trace.CauseField, id)
		if reached {
			description += "," + reachedField + ":1"
		}
		name, err := b.keep(corpus.Crashes, description, keyOf(corpus.Crashes, input), input)
		if err != nil {
			return err
		}
		b.causes[cause{id, reached}] = true
		if name != "" {
			b.summary.Crashes++
			b.summary.LastCrash = time.Now()
			b.tell("crash: %s, saved as crashes/%s", crash.Title(), name)
		}
	}
	if b.config.StopOnCrash && (reached || len(b.summary.Targets) == 0) {
		b.finish()
	}
	return nil
}

// addCause notes the cause of a crash that is saved already.
func (b *Book) addCause(c cause) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.causes[c] = true
}

// addHang keeps an input that went over the limit of "time" or of "memory".
func (b *Book) addHang(limit string, input []byte) error {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	name, err := b.keep(corpus.Hangs, "limit:"+limit, keyOf(corpus.Hangs, input), input)
	if name != "" {
		b.summary.Hangs++
		b.summary.LastHang = time.Now()
		b.tell("hang: over the %s limit, saved as hangs/%s", limit, name)
	}
	return err
}

// targetsIn returns the indexes of the targets that a trace shows to be reached, in order.
func (b *Book) targetsIn(t abi.Trace) []int {
	var reached []int
	for hit := range t.Hits() {
		if int(hit.Counter()) < len(b.config.Targets) {
			reached = append(reached, int(hit.Counter()))
		}
	}
	slices.Sort(reached)
	return reached
}

// wantsReach reports whether a trace reached a target for which few inputs are kept yet.
func (b *Book) wantsReach(t abi.Trace) bool {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return slices.ContainsFunc(b.targetsIn(t), b.wantsInputs)
}

// wantsInputs reports whether few are kept for a target. The caller holds the mutex.
func (b *Book) wantsInputs(target int) bool {
	return b.summary.Targets[target].Inputs < min(max(keptInAll/len(b.summary.Targets), leastKept), reachesKept)
}

// addReach keeps an input that reached targets in a fresh process, and reports whether one of them was not
// reached before.
func (b *Book) addReach(t abi.Trace, input []byte) (first bool, err error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	targets, reached, name := b.summary.Targets, b.targetsIn(t), ""
	if i := slices.IndexFunc(reached, b.wantsInputs); i >= 0 {
		name, err = b.keep(corpus.Reached, fmt.Sprintf("target:%d", reached[i]), keyOf(corpus.Reached, input), input)
		if err != nil {
			return false, err
		}
	}
	for _, i := range reached {
		targets[i].Inputs++
		if !targets[i].Reached {
			b.noteFirstReach(&targets[i], name)
			targets[i].Input, first = b.saved[keyOf(corpus.Reached, input)], true
			b.awaitProof(i, input)
		}
	}
	b.finishIfAllReached()
	return first, nil
}

func (b *Book) finishIfAllReached() {
	if b.config.StopOnReach && !slices.ContainsFunc(b.summary.Targets, func(t Target) bool { return !t.Reached }) {
		b.summary.GoalMet = true
		if len(b.unproven) == 0 {
			b.finish()
		}
	}
}

func (b *Book) noteFirstReach(t *Target, name string) {
	seconds := b.config.Seconds()
	t.Reached = true
	if t.First == 0 {
		t.First = seconds
	}
	if name == "" {
		b.tell("reached %s with an input that reached/ already holds", t.Name)
	} else {
		b.tell("reached %s after %.1f s, saved as reached/%s", t.Name, seconds, name)
	}
}

// claimHang reports whether a run that timed out hit a counter that no such run did before.
func (b *Book) claimHang(t abi.Trace) bool {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	known := len(b.hangCounters)
	for hit := range t.Hits() {
		b.hangCounters[hit.Counter()] = true
	}
	return len(b.hangCounters) > known || known == 0
}

// releaseHang is for a run that was only slow. It must not hide a hang on the same path.
func (b *Book) releaseHang(t abi.Trace) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	for hit := range t.Hits() {
		delete(b.hangCounters, hit.Counter())
	}
}
