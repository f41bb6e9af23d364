package share

import (
	"context"
	"crypto/sha256"
	"slices"
	"sync"
	"time"
)

// Counts says how sharing has gone.
type Counts struct {
	Sent     int     `json:"bundles_sent"`
	Received int     `json:"bundles_received"`
	Skipped  int     `json:"skipped"` // damaged, too large, or from another program
	Requests int     `json:"requests"`
	Seconds  float64 `json:"cpu_seconds"`
	Behind   bool    `json:"behind,omitempty"` // the store has more than was taken in so far
	Error    string  `json:"error,omitempty"`  // of the last exchange; news waits until the store is back
}

// Client is one worker's side of a store.
// Only one goroutine at a time may call the methods that take a context. The others never wait for the store.
type Client struct {
	store                  Store
	name, program, rewrite string
	feed                   feed
	reported               time.Time

	// OnSkip, if set, is told of each bundle that cannot be used.
	OnSkip func(key string, why error)

	mutex   sync.Mutex
	pending Bundle
	known   recent
	status  any
	counts  Counts
}

// NewClient returns a client for one worker of one program. One with no name only gathers.
func NewClient(store Store, name, program, rewrite string) *Client {
	return &Client{store: store, name: name, program: program, rewrite: rewrite,
		feed: feed{store: store, taken: map[string]bool{}}}
}

// recent remembers what the store is known to have. It forgets the oldest, which are then only run or sent once more.
type recent struct{ young, old map[[16]byte]bool }

// add reports whether something is new.
func (r *recent) add(kind string, data []byte) bool {
	const generation = 1 << 19 // about 20 MB
	if len(r.young) == generation || r.young == nil {
		r.old, r.young = r.young, map[[16]byte]bool{}
	}
	sum := sha256.Sum256(append([]byte(kind), data...))
	key := [16]byte(sum[:])
	isNew := !r.young[key] && !r.old[key]
	r.young[key] = true
	return isNew
}

// Add queues news for the next Send.
func (c *Client) Add(news Bundle) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	news = c.withoutKnown(news)
	c.pending.Inputs = append(c.pending.Inputs, news.Inputs...)
	c.pending.Edges = append(c.pending.Edges, news.Edges...)
	c.pending.Findings = append(c.pending.Findings, news.Findings...)
}

// withoutKnown needs the mutex.
func (c *Client) withoutKnown(b Bundle) Bundle {
	b.Inputs = slices.DeleteFunc(b.Inputs, func(data []byte) bool { return !c.known.add("", data) })
	b.Findings = slices.DeleteFunc(b.Findings, func(f Finding) bool { return !c.known.add(f.Kind, f.Data) })
	return b
}

// Counts returns the counts so far.
func (c *Client) Counts() Counts {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.counts
}

// Note changes the counts.
func (c *Client) Note(change func(*Counts)) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	change(&c.counts)
}

// Check proves that the store can be listed, written and read. It takes as long for a full store as for an empty one.
func (c *Client) Check(ctx context.Context, now time.Time) error {
	const requests = 2 // the report counts itself
	c.Note(func(counts *Counts) { counts.Requests += requests })
	ctx, cancel := patient(ctx, 0)
	defer cancel()
	// Some servers make a bucket for whoever writes to it, so a wrong name shows only when reading comes first.
	if _, err := c.store.List(ctx, statusPrefix, "", 1); err != nil {
		return err
	}
	if err := c.report(ctx, now); err != nil {
		return err
	}
	_, err := c.store.Get(ctx, c.statusKey(), maxStatus)
	return err
}

// Send sends the news that waits, and the status if that is due or the last. What could not be sent waits on.
func (c *Client) Send(ctx context.Context, now time.Time, last bool) error {
	began := time.Now()
	for b := c.nextBundle(); !b.empty(); b = c.nextBundle() {
		data := b.encode()
		key := periodKey(now.Add(time.Since(began))) + digest(data)
		c.Note(func(counts *Counts) { counts.Requests++ })
		if err := put(ctx, c.store, key, data); err != nil {
			return err
		}
		c.feed.taken[key] = true
		c.markSent(b)
	}
	if last || now.Sub(c.reported) >= statusPeriod {
		return c.report(ctx, now)
	}
	return nil
}

// nextBundle returns the first of what waits, findings before inputs.
func (c *Client) nextBundle() Bundle {
	const fullBundle = 16 << 20 // bytes of inputs
	c.mutex.Lock()
	defer c.mutex.Unlock()
	b := Bundle{Version: Version, Program: c.program, Rewrite: c.rewrite}
	b.Edges = c.pending.Edges[:min(len(c.pending.Edges), bundleEntries)]
	size := 0
	hasRoom := func(count int) bool { return size < fullBundle && count < bundleEntries }
	for _, f := range c.pending.Findings {
		if hasRoom(len(b.Findings)) {
			b.Findings = append(b.Findings, f)
			size += len(f.Data)
		}
	}
	for _, input := range c.pending.Inputs {
		if hasRoom(len(b.Inputs)) {
			b.Inputs = append(b.Inputs, input)
			size += len(input)
		}
	}
	return b
}

func (c *Client) markSent(b Bundle) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.counts.Sent++
	c.pending.Inputs = slices.Delete(c.pending.Inputs, 0, len(b.Inputs))
	c.pending.Edges = slices.Delete(c.pending.Edges, 0, len(b.Edges))
	c.pending.Findings = slices.Delete(c.pending.Findings, 0, len(b.Findings))
}

// Receive hands take a portion of the news that it has not had yet, from the store's first day on. It stops early once take
// says that it has no more room. It reports whether it has caught up with the store.
func (c *Client) Receive(ctx context.Context, now time.Time, take func(Bundle) (room bool)) (caughtUp bool, err error) {
	requests, err := c.feed.fill(ctx, now)
	for room := true; room && len(c.feed.fetched) > 0; {
		d := c.feed.next()
		b, err := c.open(d)
		if err == nil {
			room = take(b)
		} else if c.OnSkip != nil {
			c.OnSkip(d.Key, err)
		}
	}
	caughtUp = err == nil && c.feed.isDrained()
	c.Note(func(counts *Counts) {
		counts.Requests += requests
		counts.Behind = !caughtUp
	})
	return caughtUp, err
}

// open returns what is new in a bundle, and counts it.
func (c *Client) open(d download) (Bundle, error) {
	b, err := &Bundle{}, d.err
	if err == nil {
		b, err = decode(d.Key, d.data)
	}
	if err == nil && b.Program != c.program {
		err = errOtherProgram
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if err != nil {
		c.counts.Skipped++
		return Bundle{}, err
	}
	if b.Rewrite != c.rewrite {
		b.Edges = nil // running its inputs finds them again
	}
	c.counts.Received++
	return c.withoutKnown(*b), nil
}
