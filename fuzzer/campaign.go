package fuzzer

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/internal/base/text"
	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/internal/binary/target"
	"github.com/sieverw/sieverw/internal/campaign/share"
	"github.com/sieverw/sieverw/internal/run/cpu"
	"github.com/sieverw/sieverw/internal/run/executor"
)

// campaign is what its workers share.
type campaign struct {
	Options
	began       time.Time
	beganCycles uint64
	stop        func()

	// These do not change once the workers start.
	program         *program.Program
	coverage        *program.CoverageMap
	invocation      executor.Invocation
	targets         []target.Target
	userTokens      [][]byte
	seeds           []corpus.Seed
	earlierQueue    []string
	earlierFindings []shared
	earlier         Status
	folder          *corpus.Folder
	store           *share.Client

	claimed  atomic.Uint64 // runs taken from the budget
	seeded   chan struct{} // closed when the first worker has run the seeds
	openGate func()        // closes it
	news     atomic.Int64  // counts additions to inputs and edges
	telling  sync.Mutex

	mutex        sync.Mutex // guards the rest
	inputs       []shared
	edges        []cfg.Edge
	buckets      []byte
	views        []view // by worker
	targetStatus []TargetStatus
	causes       map[causeKey]bool
	saved        map[[32]byte]bool
	hangCounters map[uint32]bool
	findings     []string
	runTimeout   time.Duration
	hangTimeout  time.Duration
	goalMet      bool

	crashes, hangs, unconfirmed   int
	lastFind, lastCrash, lastHang time.Time
	timeline                      timeline
}

// shared is an input for every worker to try.
type shared struct {
	data []byte
	kind corpus.Kind
	name string // in the folder, or "" if it comes from outside
	from int    // the worker that found it, or outside
	note string // where outside
}

const outside = -1

type causeKey struct {
	cause   string
	reached bool
}

func savedKey(kind corpus.Kind, data []byte) [32]byte {
	return sha256.Sum256(append([]byte(kind), data...))
}

func newCampaign(o Options) *campaign {
	seeded := make(chan struct{})
	return &campaign{
		Options: o, began: time.Now(), beganCycles: cpu.Cycles(), seeded: seeded, openGate: sync.OnceFunc(func() { close(seeded) }), views: make([]view, o.Workers),
		causes: map[causeKey]bool{}, saved: map[[32]byte]bool{}, hangCounters: map[uint32]bool{},
	}
}

func (c *campaign) log(format string, args ...any) {
	c.telling.Lock()
	defer c.telling.Unlock()
	if c.Log != nil {
		c.Log(text.Safe(fmt.Sprintf(format, args...)))
	}
}

// exact reports whether the campaign must repeat, and so may decide nothing by a clock.
func (c *campaign) exact() bool { return c.Runs > 0 && c.Workers == 1 }

// directed reports whether tripwires or anything else lead the campaign toward its targets.
func (c *campaign) directed() bool { return len(c.targets) > 0 && c.Tripwires != Off }

// aimsAt reports whether a target falls to this campaign's part. With fewer targets than parts, several parts have each.
func (c *campaign) aimsAt(target int) bool {
	parts := min(c.Parts, len(c.targets))
	return parts == 0 || target%parts == (c.Part-1)%parts
}

// uses reports whether a part of the search is at work. The first two belong to the engine; the others are direction.
func (c *campaign) uses(part Part) bool {
	return !slices.Contains(c.Without, part) && (part == Solving || part == Tokens || c.directed() && c.Tripwires == On)
}

func (c *campaign) seconds() float64 { return c.earlier.Seconds + time.Since(c.began).Seconds() }

// stamp is the end of a new input's name. A campaign that must repeat names its files the same each time.
func (c *campaign) stamp() string {
	if c.exact() {
		return fmt.Sprintf(",execs:%d", c.earlier.Runs+c.claimed.Load())
	}
	return fmt.Sprintf(",time:%d", int64(1000*c.seconds()))
}

// claim takes up to want runs from the budget.
func (c *campaign) claim(want int) (int, error) {
	if c.Runs == 0 {
		return want, nil
	}
	for {
		used := c.claimed.Load()
		if used >= c.Runs {
			return 0, errDone
		}
		if got := min(uint64(want), c.Runs-used); c.claimed.CompareAndSwap(used, used+got) {
			return int(got), nil
		}
	}
}

// refund gives back runs that were claimed and not made.
func (c *campaign) refund(runs int) {
	if c.Runs > 0 {
		c.claimed.Add(-uint64(runs))
	}
}

func (c *campaign) post(input shared) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.inputs = append(c.inputs, input)
	c.news.Add(1)
}

func (c *campaign) postEdges(edges []cfg.Edge) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.edges = append(c.edges, edges...)
	c.news.Add(1)
}

// keep saves a finding, unless the same bytes are there already. The caller holds the mutex.
func (c *campaign) keep(kind corpus.Kind, description string, data []byte) (string, error) {
	key := savedKey(kind, data)
	if c.saved[key] {
		return "", nil
	}
	name, err := c.folder.Save(kind, description+c.stamp(), data)
	if c.saved[key] = err == nil; err == nil {
		c.shareInput(kind, description, data)
	}
	return name, err
}

// finish ends the campaign because its goal is met. The caller holds the mutex.
func (c *campaign) finish() error {
	c.goalMet = true
	c.stop()
	return errDone
}
