package share

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"time"
)

// Counts says how sharing has gone.
type Counts struct {
	Sent     int     `json:"bundles_sent"`
	Received int     `json:"bundles_received"`
	Skipped  int     `json:"skipped"` // damaged, or from another program
	Requests int     `json:"requests"`
	Seconds  float64 `json:"cpu_seconds"`
	Error    string  `json:"error,omitempty"` // of the last exchange; news waits until the store is back
}

// Client is one worker's side of a store. Only one goroutine may call Exchange; the other methods never wait for the store.
type Client struct {
	store                  Store
	name, program, rewrite string

	fetched  map[string]bool
	listed   time.Time
	reported time.Time

	mutex   sync.Mutex
	pending Bundle
	known   map[[32]byte]bool
	status  any
	counts  Counts
}

const (
	// skew is how far clocks may differ, and how long an upload may take, before a bundle is missed.
	skew         = 3 * period
	statusPeriod = 10 * time.Second
	maxBundle    = 16 << 20
)

// NewClient returns a client for one worker of one program.
func NewClient(store Store, name, program, rewrite string) *Client {
	return &Client{store: store, name: name, program: program, rewrite: rewrite, fetched: map[string]bool{}, known: map[[32]byte]bool{}}
}

// isNew reports whether the store is not yet known to have something. The caller holds the mutex.
func (c *Client) isNew(kind string, data []byte) bool {
	key := sha256.Sum256(append([]byte(kind), data...))
	fresh := !c.known[key]
	c.known[key] = true
	return fresh
}

// Add queues news for the next exchange.
func (c *Client) Add(news Bundle) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	news = c.withoutKnown(news)
	c.pending.Inputs, c.pending.Edges = append(c.pending.Inputs, news.Inputs...), append(c.pending.Edges, news.Edges...)
	c.pending.Findings = append(c.pending.Findings, news.Findings...)
}

func (c *Client) withoutKnown(b Bundle) Bundle {
	b.Inputs = slices.DeleteFunc(b.Inputs, func(data []byte) bool { return !c.isNew("", data) })
	b.Findings = slices.DeleteFunc(b.Findings, func(f Finding) bool { return !c.isNew(f.Kind, f.Data) })
	return b
}

// SetStatus sets what the next exchanges say of this worker.
func (c *Client) SetStatus(status any) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.status = status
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

// Exchange sends what is waiting and returns what others have sent. What could not be sent waits on.
func (c *Client) Exchange(ctx context.Context, now time.Time, last bool) ([]Bundle, error) {
	var news []Bundle
	var err error
	if c.listed.IsZero() {
		// Some servers make a bucket for whoever writes to it, so a wrong name shows only when reading comes first.
		_, err = c.store.List(ctx, statusPrefix+c.name, "")
	}
	if err == nil {
		err = c.send(ctx, now)
	}
	if err == nil && (last || now.Sub(c.reported) >= statusPeriod) {
		err = c.report(ctx, now)
	}
	if err == nil && !last {
		news, err = c.Receive(ctx, now)
	}
	c.Note(func(counts *Counts) {
		if counts.Error = ""; err != nil {
			counts.Error = err.Error()
		}
	})
	return news, err
}

func (c *Client) send(ctx context.Context, now time.Time) error {
	for {
		c.mutex.Lock()
		b := c.pending
		c.mutex.Unlock()
		if b.empty() {
			return nil
		}
		size := 0
		if over := slices.IndexFunc(b.Inputs, func(data []byte) bool { size += len(data); return size > maxBundle }); over >= 0 {
			b.Inputs = b.Inputs[:over+1]
		}
		b.Version, b.Program, b.Rewrite = Version, c.program, c.rewrite
		data := b.encode()
		key := periodKey(now) + digest(data)
		c.Note(func(counts *Counts) { counts.Requests++ })
		if err := c.store.Put(ctx, key, data); err != nil {
			return err
		}
		c.fetched[key] = true
		c.Note(func(counts *Counts) {
			counts.Sent++
			c.pending = Bundle{Inputs: c.pending.Inputs[len(b.Inputs):], Edges: c.pending.Edges[len(b.Edges):], Findings: c.pending.Findings[len(b.Findings):]}
		})
	}
}

// Report is a worker's status in the store.
type Report struct {
	Version int             `json:"version"`
	Worker  string          `json:"worker"`
	Program string          `json:"program"`
	Time    time.Time       `json:"time"`
	Status  json.RawMessage `json:"status"`
}

func (c *Client) report(ctx context.Context, now time.Time) error {
	var status any
	c.Note(func(counts *Counts) { status, counts.Requests = c.status, counts.Requests+1 })
	raw, err := json.Marshal(status)
	if err != nil {
		return err
	}
	data, err := json.Marshal(Report{Version, c.name, c.program, now, raw})
	if key := statusPrefix + c.name + ".json"; err == nil {
		if c.name == "" {
			key = "checked" // one that only gathers still learns whether the store can be written
		}
		err = c.store.Put(ctx, key, data)
	}
	if err == nil && status != nil {
		c.reported = now
	}
	return err
}

// Receive returns the news that has come since the last call, or on the first call, all there is.
func (c *Client) Receive(ctx context.Context, now time.Time) ([]Bundle, error) {
	after := ""
	if !c.listed.IsZero() {
		after = periodKey(c.listed.Add(-skew))
	}
	keys, err := c.store.List(ctx, newsPrefix, after)
	c.Note(func(counts *Counts) { counts.Requests += 1 + len(keys)/1000 })
	if err != nil {
		return nil, err
	}
	var news []Bundle
	for _, key := range keys {
		if c.fetched[key] {
			continue
		}
		data, err := c.store.Get(ctx, key)
		if err != nil {
			return news, err
		}
		c.fetched[key] = true
		b, err := decode(key, data)
		c.Note(func(counts *Counts) {
			if counts.Requests++; err != nil || b.Program != c.program {
				counts.Skipped++
				return
			} else if b.Rewrite != c.rewrite {
				b.Edges = nil // running its inputs finds them again
			}
			counts.Received, news = counts.Received+1, append(news, c.withoutKnown(*b))
		})
	}
	c.listed = now
	maps.DeleteFunc(c.fetched, func(key string, _ bool) bool { return key < periodKey(now.Add(-skew)) })
	return news, nil
}

// Reports returns every worker's last status, and how many could not be read.
func Reports(ctx context.Context, store Store) (reports []Report, skipped int, err error) {
	keys, err := store.List(ctx, statusPrefix, "")
	for _, key := range keys {
		var r Report
		if data, err := store.Get(ctx, key); err != nil {
			return nil, 0, err
		} else if json.Unmarshal(data, &r) != nil || r.Version != Version {
			skipped++
		} else {
			reports = append(reports, r)
		}
	}
	return reports, skipped, err
}
