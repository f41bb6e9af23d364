package share

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

var epoch = time.Unix(1_800_000_000, 0)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// exchange sends, and then receives until the client has caught up.
func exchange(t testing.TB, c *Client, now time.Time) (news []Bundle) {
	t.Helper()
	check(t, c.Send(t.Context(), now, false))
	for caughtUp := false; !caughtUp; {
		var err error
		caughtUp, err = c.Receive(t.Context(), now, func(b Bundle) bool {
			news = append(news, b)
			return true
		})
		check(t, err)
	}
	return news
}

func TestNewsOutlastsAnOutageAndStrangersAreCounted(t *testing.T) {
	store := folder(t.TempDir() + "/store")
	a, b, stranger := NewClient(store, "a", "p", "r"), NewClient(store, "b", "p", "other rewrite"), NewClient(store, "c",
		"q", "r")
	a.Add(Bundle{Edges: [][3]int32{{1, 2, 0}}, Findings: []Finding{{Kind: "crashes", Data: []byte("x")}}})
	stranger.Add(Bundle{Inputs: [][]byte{{1}}})
	if a.Send(t.Context(), epoch, false) == nil || a.Check(t.Context(), epoch) == nil {
		t.Fatal("the store was not down at first")
	}
	check(t, os.Mkdir(string(store), 0o755))
	for _, name := range []string{"damaged", "huge"} {
		check(t, store.Put(t.Context(), periodKey(epoch)+name, nil))
	}
	check(t, os.Truncate(filepath.Join(string(store), periodKey(epoch), "huge"), maxBundle+1))
	told := ""
	b.OnSkip = func(_ string, why error) { told += why.Error() }
	exchange(t, a, epoch.Add(time.Hour))
	exchange(t, stranger, epoch.Add(time.Hour))
	news := exchange(t, b, epoch.Add(time.Hour))
	if len(news) != 1 || len(news[0].Findings) != 1 || news[0].Edges != nil || b.Counts().Skipped != 3 {
		t.Errorf("%+v, %+v", news, b.Counts())
	}
	if !strings.Contains(told, "huge is larger than the limit of 256 MiB") {
		t.Errorf("it told %q", told)
	}
}

// memory is a store for many simulated workers.
type memory struct {
	keys    []string
	objects map[string][]byte
	onGet   func(key string) error
}

func newMemory() *memory {
	return &memory{objects: map[string][]byte{}, onGet: func(string) error { return nil }}
}

func (m *memory) Put(_ context.Context, key string, data []byte) error {
	if at, known := slices.BinarySearch(m.keys, key); !known {
		m.keys = slices.Insert(m.keys, at, key)
	}
	m.objects[key] = data
	return nil
}

func (m *memory) Get(_ context.Context, key string, _ int64) ([]byte, error) {
	return m.objects[key], m.onGet(key)
}

func (m *memory) List(_ context.Context, prefix, after string, most int) (objects []Object, err error) {
	from, _ := slices.BinarySearch(m.keys, max(prefix, after+"\x00"))
	to, _ := slices.BinarySearch(m.keys, prefix+"\xff")
	for _, key := range m.keys[from:min(to, from+most)] {
		objects = append(objects, Object{key, int64(len(m.objects[key]))})
	}
	return objects, nil
}

// fill puts in so many bundles of one input each, perPeriod to a period, which end before the epoch.
func fill(t testing.TB, store Store, count, perPeriod int) {
	for i := range count {
		data := (&Bundle{Version: Version, Program: "p", Inputs: [][]byte{fmt.Append(nil, i)}}).encode()
		check(t, store.Put(t.Context(), periodKey(epoch.Add(-period*time.Duration((count-1-i)/perPeriod)))+digest(data), data))
	}
}

func TestBacklogComesOnceAndInPortions(t *testing.T) {
	const count, room = 2*pageSize + 500, 300
	for _, perPeriod := range []int{10, count} {
		store := newMemory()
		fill(t, store, count, perPeriod)
		c := NewClient(store, "late", "p", "r")
		check(t, c.Check(t.Context(), epoch))
		if requests := c.Counts().Requests; requests != 3 {
			t.Errorf("the check made %d requests", requests)
		}
		var mutex sync.Mutex
		gets, gone := 0, store.keys[7]
		store.onGet = func(key string) error {
			mutex.Lock()
			defer mutex.Unlock()
			gets++
			switch {
			case key == gone:
				return fs.ErrNotExist
			case gets%700 == 0:
				return errors.New("slow down")
			}
			return nil
		}
		inputs, failures := 0, 0
		for caughtUp := false; !caughtUp; {
			taken := 0
			var err error
			caughtUp, err = c.Receive(t.Context(), epoch, func(b Bundle) bool {
				inputs += len(b.Inputs)
				taken++
				return taken < room
			})
			if err != nil {
				failures++
			}
			held := len(c.feed.listed) + len(c.feed.fetched)
			if taken > room || held > pageSize || c.Counts().Behind == caughtUp {
				t.Fatalf("it gave %d bundles, and holds %d, with %+v", taken, held, c.Counts())
			}
		}
		again := exchange(t, c, epoch.Add(time.Second))
		counts := c.Counts()
		if inputs != count-1 || counts.Received != count-1 || counts.Skipped != 1 || failures == 0 || again != nil {
			t.Errorf("%d inputs after %d failures, then %d bundles more; %+v", inputs, failures, len(again), counts)
		}
		if remembered := len(c.feed.taken); remembered > 4*perPeriod {
			t.Errorf("it remembers %d keys", remembered)
		}
	}
}

func TestObjectsAreFetchedSideBySide(t *testing.T) {
	store := newMemory()
	fill(t, store, atOnce, 1)
	var waiting sync.WaitGroup
	waiting.Add(atOnce)
	store.onGet = func(string) error { // none is answered until all are asked for
		waiting.Done()
		waiting.Wait()
		return nil
	}
	if news := exchange(t, NewClient(store, "a", "p", "r"), epoch); len(news) != atOnce {
		t.Errorf("%d bundles came", len(news))
	}
}

func TestPortionIsBoundedInBytes(t *testing.T) {
	objects := slices.Repeat([]Object{{"key", portionSize / 4}}, 100)
	if downloads, err := fetchPortion(t.Context(), newMemory(), objects, maxBundle); len(downloads) != 4 || err != nil {
		t.Errorf("%d objects, %v", len(downloads), err)
	}
}

func TestFolderIsListedInPages(t *testing.T) {
	store := folder(t.TempDir())
	fill(t, store, 25, 4)
	all, err := store.List(t.Context(), newsPrefix, "", pageSize)
	check(t, err)
	for i := range all[1:] {
		page, err := store.List(t.Context(), newsPrefix, all[i].Key, 3)
		if want := all[i+1 : min(i+4, 25)]; err != nil || !slices.Equal(page, want) {
			t.Fatalf("after %d came %v, %v; want %v", i, page, err, want)
		}
	}
}

func TestLargeFindingsAreSentInSeveralBundles(t *testing.T) {
	store := newMemory()
	sender := NewClient(store, "a", "p", "r")
	for i := range 3 {
		sender.Add(Bundle{Findings: []Finding{{Kind: "crashes", Data: bytes.Repeat([]byte{byte(i)}, 9<<20)}}})
	}
	exchange(t, sender, epoch)
	news := exchange(t, NewClient(store, "b", "p", "r"), epoch)
	if len(news) != 2 || len(news[0].Findings)+len(news[1].Findings) != 3 {
		t.Errorf("%d bundles came", len(news))
	}
}

// TestLoadFollowsTheNews has 200 workers exchange every two seconds, while the number of new objects a minute changes.
func TestLoadFollowsTheNews(t *testing.T) {
	const workers, fixed = 200, 30 + 6 // listings and reports
	store, now := newMemory(), epoch
	var clients []*Client
	for i := range workers {
		clients = append(clients, NewClient(store, fmt.Sprint(i), "p", "r"))
		clients[i].SetStatus(i)
	}
	for minute, perRound := range []int{1, 4, 0, 2, 0} {
		before := clients[workers-1].Counts().Requests
		for round := range 30 {
			for i, c := range clients {
				if i < perRound {
					c.Add(Bundle{Inputs: [][]byte{fmt.Append(nil, minute, round, i)}})
				}
				exchange(t, c, now)
			}
			now = now.Add(2 * time.Second)
		}
		if got := clients[workers-1].Counts().Requests - before; got != fixed+30*perRound {
			t.Errorf("%d requests in a minute with %d new objects", got, 30*perRound)
		}
	}
}

func TestEveryReportIsRead(t *testing.T) {
	store := newMemory()
	for i := range pageSize + 1 {
		check(t, NewClient(store, fmt.Sprint(i), "p", "r").Send(t.Context(), epoch, true))
	}
	check(t, store.Put(t.Context(), statusPrefix+"huge.json", make([]byte, maxStatus+1)))
	workers := map[string]bool{}
	skipped, err := EachReport(t.Context(), store, func(r Report) error {
		workers[r.Worker] = true
		return nil
	})
	if err != nil || len(workers) != pageSize+1 || len(skipped) != 1 || !strings.Contains(skipped[0], "huge.json is larger") {
		t.Errorf("%d workers, skipping %q; %v", len(workers), skipped, err)
	}
}

func FuzzBundle(f *testing.F) {
	f.Add((&Bundle{Version: Version, Inputs: [][]byte{{1}}}).encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		if b, err := decode(digest(data), data); err == nil && b.Version != Version {
			t.Error("another format was accepted")
		}
		if _, err := decode("news/0/other", data); err == nil {
			t.Error("a wrong name was accepted")
		}
	})
}
