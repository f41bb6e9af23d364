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
	// headStart is how long a campaign takes in news before it starts, so that a short one has what a small store holds.
	headStart = 2 * time.Second
	// longestTrade is how long a trade goes on with a backlog before the neighbours get their turn.
	longestTrade = 20 * time.Second
	// gatherTries is how many times in a row a gathering asks a store that does not answer.
	gatherTries = 5
	// skipsTold is how many skipped bundles are named. The rest are only counted.
	skipsTold = 3
	// source is where an input from the store is said to come from.
	source = "sync:store"
)

// StoreConfig says how a campaign shares with others.
type StoreConfig struct {
	Address      string // a folder or an s3:// address
	InstanceRole bool
	Name         string // the campaign's in the store, or "" for one made from its host and folder
	Folder       string
	Program      *program.Program
	Board        *Board
	// Gather says that the campaign is no worker: it wants all that the store holds, hangs too, and nothing later.
	Gather bool
	Log    func(format string, args ...any)
}

func (c StoreConfig) access() share.Access {
	return share.Access{Address: c.Address, InstanceRole: c.InstanceRole}
}

// Store is a campaign's side of a store. A nil Store shares nothing. Only one goroutine may trade.
type Store struct {
	config     StoreConfig
	client     *share.Client
	down       bool
	caughtUp   bool // at some time, so that the client knows what the store has
	hasEarlier bool // the folder holds inputs of an earlier campaign that are still to be offered
}

// Connect checks that a store can be read and written, so that a wrong one fails before fuzzing starts.
// With no address it returns nil.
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
		_ = os.MkdirAll(c.Address, 0o755) // the check below says what is wrong
	}
	place, err := share.Open(c.access())
	if err != nil {
		return nil, err
	}
	s := &Store{config: c, client: share.NewClient(place, name, record.Digest(c.Program), record.RewriteID(c.Program))}
	s.client.OnSkip = s.tellOfSkip
	if err := s.client.Check(context.Background(), time.Now()); err != nil {
		return nil, s.unusable(err)
	}
	ctx, cancel := context.WithTimeout(context.Background(), headStart)
	defer cancel()
	_, _ = s.receive(ctx) // what does not come now comes with the trades
	return s, nil
}

func (s *Store) unusable(err error) error {
	return fmt.Errorf("cannot use the store %s: %w; %s", s.config.Address, err, share.Advice(s.config.access(), err))
}

func (s *Store) tellOfSkip(key string, why error) {
	if s.client.Counts().Skipped <= skipsTold {
		s.config.Log("warning: skipping %s in the store: %v", key, why)
	}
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
// That waits until it is known what the store has, or until the campaign ends.
func (s *Store) OfferEarlier() {
	if s != nil {
		s.hasEarlier = true
	}
}

func (s *Store) offerFolder() {
	s.hasEarlier = false
	for _, kind := range []corpus.Kind{corpus.Crashes, corpus.Reached, corpus.Hangs, corpus.Unconfirmed, corpus.Queued} {
		for _, name := range corpus.List(s.config.Folder, kind) {
			if !s.caughtUp && kind == corpus.Queued && strings.Contains(name, source) {
				continue
			}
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

// Trade sends what waits and puts what has come on the board, as far as that has room.
// It tells when the store goes and comes back.
func (s *Store) Trade(ctx context.Context) {
	if s == nil || s.config.Gather {
		return
	}
	err := s.trade(ctx)
	if ctx.Err() != nil {
		return
	}
	s.noteError(err)
	if err != nil && !s.down {
		s.config.Log("the store does not answer, so news waits and fuzzing goes on: %v", err)
	}
	if err == nil && s.down {
		s.config.Log("the store is back")
	}
	s.down = err != nil
}

// trade keeps sending while it works through a backlog, so that the others do not take this campaign for silent.
func (s *Store) trade(ctx context.Context) error {
	var sent time.Time
	for began := time.Now(); time.Since(began) < longestTrade; {
		if time.Since(sent) >= Period {
			sent = time.Now()
			if err := s.send(ctx, false); err != nil {
				return err
			}
		}
		if s.config.Board.Full() {
			return nil
		}
		if caughtUp, err := s.receive(ctx); caughtUp || err != nil {
			return err
		}
	}
	return nil
}

// Drain puts all that the store holds on the board, a portion at a time, and after each calls learn, which
// empties the board.
// It is for a gathering, which does not trade.
func (s *Store) Drain(ctx context.Context, learn func() error) error {
	for failures := 0; ; {
		if err := learn(); err != nil || s == nil || s.caughtUp {
			return err
		}
		_, err := s.receive(ctx)
		switch {
		case ctx.Err() != nil:
			return nil
		case err == nil:
			failures = 0
		case failures == gatherTries:
			return s.unusable(err)
		default:
			failures++
			time.Sleep(Period)
		}
	}
}

// Leave sends the last news and the last status.
func (s *Store) Leave() {
	if s == nil {
		return
	}
	if err := s.send(context.Background(), true); err != nil {
		s.config.Log("warning: the last news did not reach the store (%v); it is in %s, and is sent when the campaign resumes",
			err, s.config.Folder)
	}
}

func (s *Store) send(ctx context.Context, last bool) error {
	defer s.timed()()
	if s.hasEarlier && (s.caughtUp || last) {
		s.offerFolder()
	}
	return s.client.Send(ctx, time.Now(), last)
}

func (s *Store) receive(ctx context.Context) (caughtUp bool, err error) {
	defer s.timed()()
	caughtUp, err = s.client.Receive(ctx, time.Now(), func(bundle share.Bundle) bool {
		s.post(bundle)
		return !s.config.Board.Full()
	})
	s.caughtUp = s.caughtUp || caughtUp
	return caughtUp, err
}

func (s *Store) noteError(err error) {
	message := ""
	if err != nil {
		message = err.Error()
	}
	s.client.Note(func(counts *share.Counts) { counts.Error = message })
}

// timed counts this thread's processor time, until the function that it returns is called.
func (s *Store) timed() (stop func()) {
	runtime.LockOSThread()
	began := threadTime()
	return func() {
		s.client.Note(func(counts *share.Counts) { counts.Seconds += (threadTime() - began).Seconds() })
		runtime.UnlockOSThread()
	}
}

func (s *Store) post(bundle share.Bundle) {
	s.config.Board.AddEdges(record.DecodeEdges(s.config.Program, bundle.Edges))
	for _, f := range bundle.Findings {
		if f.Kind != string(corpus.Hangs) || s.config.Gather { // each worker would wait for a hang again
			bundle.Inputs = append(bundle.Inputs, f.Data)
		}
	}
	for _, data := range bundle.Inputs {
		s.config.Board.Import(Input{data, queue.Origin{Source: source}})
	}
}

func threadTime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &now) // every Linux has this clock
	return time.Duration(now.Nano())
}
