package exchange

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

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/fuzzer/internal/queue"
	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/internal/campaign/record"
	"github.com/sieverw/sieverw/internal/campaign/share"
)

const (
	// Period is how often a campaign trades with its store, and looks at its neighbours.
	Period = 2 * time.Second
	// storePatience bounds one trade.
	storePatience = 20 * time.Second
)

// StoreConfig says how a campaign shares with others.
type StoreConfig struct {
	Address string // a folder or an s3:// address
	Name    string // the campaign's in the store, or "" for one made from its host and folder
	Folder  string
	Program *program.Program
	Board   *Board
	// Gather says that the campaign is no worker, and wants the hangs too.
	Gather bool
	Log    func(format string, args ...any)
}

// Store is a campaign's side of a store. A nil Store shares nothing. Only one goroutine may trade.
type Store struct {
	config StoreConfig
	client *share.Client
	down   bool
}

// Connect reads the store and writes to it once, so that a wrong one fails before fuzzing starts. With no address it returns nil.
func Connect(c StoreConfig) (*Store, error) {
	if c.Address == "" {
		return nil, nil
	}
	host, _ := os.Hostname() // the folder's name is left if there is none
	folder, _ := filepath.Abs(c.Folder)
	name := corpus.Label(cmp.Or(c.Name, host+"-"+filepath.Base(folder)))
	if c.Gather {
		name = ""
	}
	if !share.IsBucket(c.Address) {
		_ = os.MkdirAll(c.Address, 0o755) // the trade below says what is wrong
	}
	place, err := share.Open(c.Address)
	if err != nil {
		return nil, err
	}
	s := &Store{config: c, client: share.NewClient(place, name, record.Digest(c.Program), record.RewriteID(c.Program))}
	if err := s.trade(false); err != nil {
		return nil, fmt.Errorf("cannot use the store %s: %w; check its name and your credentials", c.Address, err)
	}
	return s, nil
}

// Offer sends an input with the next trade.
func (s *Store) Offer(kind corpus.Kind, description string, data []byte) {
	switch {
	case s == nil:
	case kind == corpus.Unconfirmed && corpus.Field(description, "kind") == "hang": // every worker would wait for it
	case kind == corpus.Queued:
		s.client.Add(share.Bundle{Inputs: [][]byte{data}})
	default:
		s.client.Add(share.Bundle{Findings: []share.Finding{{Kind: string(kind), Description: description, Data: data}}})
	}
}

// OfferEdges sends edges with the next trade.
func (s *Store) OfferEdges(edges []cfg.Edge) {
	if s != nil {
		s.client.Add(share.Bundle{Edges: record.EncodeEdges(edges)})
	}
}

// OfferEarlier offers whatever an earlier campaign in the folder may have died without sending.
func (s *Store) OfferEarlier() {
	if s == nil {
		return
	}
	for _, kind := range []corpus.Kind{corpus.Crashes, corpus.Reached, corpus.Hangs, corpus.Unconfirmed, corpus.Queued} {
		for _, name := range corpus.List(s.config.Folder, kind) {
			_, description, _ := strings.Cut(name, ",")
			if data, err := corpus.Read(s.config.Folder, kind, name); err == nil {
				s.Offer(kind, description, data)
			}
		}
	}
}

// SetStatus sets what later trades say of this campaign.
func (s *Store) SetStatus(status any) {
	if s != nil {
		s.client.SetStatus(status)
	}
}

// Counts says how sharing has gone, or is nil.
func (s *Store) Counts() *share.Counts {
	if s == nil {
		return nil
	}
	counts := s.client.Counts()
	return &counts
}

// Trade sends what waits and puts what has come on the board. It tells when the store goes and comes back.
func (s *Store) Trade() {
	if s == nil {
		return
	}
	err := s.trade(false)
	if err != nil && !s.down {
		s.config.Log("the store does not answer, so news waits and fuzzing goes on: %v", err)
	} else if err == nil && s.down {
		s.config.Log("the store is back")
	}
	s.down = err != nil
}

// Leave sends the last news and the last status.
func (s *Store) Leave() {
	if s == nil {
		return
	}
	if err := s.trade(true); err != nil {
		s.config.Log("warning: the last news did not reach the store (%v); it is in %s, and is sent when the campaign resumes",
			err, s.config.Folder)
	}
}

func (s *Store) trade(last bool) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	began := threadTime()
	ctx, cancel := context.WithTimeout(context.Background(), storePatience)
	defer cancel()
	news, err := s.client.Exchange(ctx, time.Now(), last)
	for _, bundle := range news {
		s.post(bundle)
	}
	s.client.Note(func(counts *share.Counts) { counts.Seconds += (threadTime() - began).Seconds() })
	return err
}

func (s *Store) post(bundle share.Bundle) {
	s.config.Board.AddEdges(record.DecodeEdges(s.config.Program, bundle.Edges))
	for _, f := range bundle.Findings {
		if f.Kind != string(corpus.Hangs) || s.config.Gather { // each worker would wait for a hang again
			bundle.Inputs = append(bundle.Inputs, f.Data)
		}
	}
	for _, data := range bundle.Inputs {
		s.config.Board.Import(Input{data, queue.Origin{Source: "sync:store"}})
	}
}

func threadTime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &now) // every Linux has this clock
	return time.Duration(now.Nano())
}
