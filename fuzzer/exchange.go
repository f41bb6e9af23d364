package fuzzer

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/internal/campaign/record"
	"github.com/sieverw/sieverw/internal/campaign/share"
)

// Sharing says how the exchange with a store has gone.
type Sharing = share.Counts

const (
	storeNote      = "sync:store"
	exchangePeriod = 2 * time.Second
	storePatience  = 20 * time.Second
)

// connect reads the store and writes to it once, so that a wrong one fails before fuzzing starts.
func (c *campaign) connect() error {
	if c.Store == "" {
		return nil
	}
	host, _ := os.Hostname() // the folder's name is left if there is none
	folder, _ := filepath.Abs(c.Folder)
	name := corpus.Label(cmp.Or(c.WorkerName, host+"-"+filepath.Base(folder)))
	if !share.IsBucket(c.Store) {
		_ = os.MkdirAll(c.Store, 0o755) // the exchange below says what is wrong
	}
	if c.Gather {
		name = "" // it is no worker
	}
	store, err := share.Open(c.Store)
	if err != nil {
		return err
	}
	c.store = share.NewClient(store, name, record.Digest(c.program), record.RewriteID(c.program))
	if err := c.exchangeWithStore(false); err != nil {
		return fmt.Errorf("cannot use the store %s: %w; check its name and your credentials", c.Store, err)
	}
	return nil
}

// shareEarlier offers the store whatever an earlier campaign in this folder may have died without sending.
func (c *campaign) shareEarlier() {
	for _, kind := range []corpus.Kind{corpus.Crashes, corpus.Reached, corpus.Hangs, corpus.Queued} {
		for _, name := range corpus.List(c.Folder, kind) {
			_, description, _ := strings.Cut(name, ",")
			if data, err := os.ReadFile(filepath.Join(corpus.Dir(c.Folder, kind), name)); err == nil {
				c.shareInput(kind, description, data)
			}
		}
	}
}

func (c *campaign) shareInput(kind corpus.Kind, description string, data []byte) {
	if c.store != nil && kind == corpus.Queued {
		c.store.Add(share.Bundle{Inputs: [][]byte{data}})
	} else if c.store != nil {
		c.store.Add(share.Bundle{Findings: []share.Finding{{Kind: string(kind), Description: description, Data: data}}})
	}
}

func threadTime() float64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &now) // every Linux has this clock
	return float64(now.Nano()) / 1e9
}

func (c *campaign) exchangeWithStore(last bool) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	began := threadTime()
	ctx, cancel := context.WithTimeout(context.Background(), storePatience)
	defer cancel()
	news, err := c.store.Exchange(ctx, time.Now(), last)
	for _, bundle := range news {
		c.postEdges(record.DecodeEdges(c.program, bundle.Edges))
		for _, f := range bundle.Findings {
			if f.Kind != string(corpus.Hangs) || c.Gather { // each worker would wait for a hang again
				bundle.Inputs = append(bundle.Inputs, f.Data)
			}
		}
		for _, data := range bundle.Inputs {
			c.post(shared{data: data, from: outside, note: storeNote})
		}
	}
	c.store.Note(func(counts *share.Counts) { counts.Seconds += threadTime() - began })
	return err
}

// exchange trades with the store and with AFL++ instances in the same folder, beside the workers.
func (c *campaign) exchange(ctx context.Context, seen neighbours) error {
	for wasDown := false; ; {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(exchangePeriod):
		}
		if seen.collect(c); c.store == nil {
			continue
		}
		err := c.exchangeWithStore(false)
		if err != nil && !wasDown {
			c.log("the store does not answer, so news waits and fuzzing goes on: %v", err)
		} else if err == nil && wasDown {
			c.log("the store is back")
		}
		wasDown = err != nil
	}
}

// leaveStore sends the last news and the last status.
func (c *campaign) leaveStore() {
	if c.store == nil {
		return
	} else if err := c.exchangeWithStore(true); err != nil {
		c.log("warning: the last news did not reach the store (%v); it is in %s, and is sent when the campaign resumes", err, c.Folder)
	}
}

func (c *campaign) sharing() *Sharing {
	if c.store == nil {
		return nil
	}
	counts := c.store.Counts()
	return &counts
}
