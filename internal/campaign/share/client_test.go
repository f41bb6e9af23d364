package share

import (
	"context"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"
)

var epoch = time.Unix(1_800_000_000, 0)

func TestNewsOutlastsAnOutageAndStrangersAreCounted(t *testing.T) {
	ctx, store := context.Background(), folder(t.TempDir()+"/store")
	a, b, stranger := NewClient(store, "a", "p", "r"), NewClient(store, "b", "p", "other rewrite"), NewClient(store, "c", "q", "r")
	a.Add(Bundle{Edges: [][3]int32{{1, 2, 0}}, Findings: []Finding{{Kind: "crashes", Data: []byte("x")}}})
	stranger.Add(Bundle{Inputs: [][]byte{{1}}})
	if _, err := a.Exchange(ctx, epoch, false); err == nil || os.Mkdir(string(store), 0o755) != nil || store.Put(ctx, periodKey(epoch)+"damaged", nil) != nil {
		t.Fatal("the store was not down at first, or is not up now")
	}
	var news []Bundle
	for _, c := range []*Client{a, stranger, b} {
		news, _ = c.Exchange(ctx, epoch.Add(time.Hour), false)
	}
	if len(news) != 1 || len(news[0].Findings) != 1 || news[0].Edges != nil || b.Counts().Skipped != 2 {
		t.Errorf("%+v, %+v", news, b.Counts())
	}
}

// memory is a store for many simulated workers.
type memory struct {
	keys    []string
	objects map[string][]byte
}

func (m *memory) Put(_ context.Context, key string, data []byte) error {
	if at, known := slices.BinarySearch(m.keys, key); !known {
		m.keys = slices.Insert(m.keys, at, key)
	}
	m.objects[key] = data
	return nil
}

func (m *memory) Get(_ context.Context, key string) ([]byte, error) { return m.objects[key], nil }

func (m *memory) List(_ context.Context, prefix, after string) ([]string, error) {
	from, _ := slices.BinarySearch(m.keys, max(prefix, after))
	to, _ := slices.BinarySearch(m.keys, prefix+"\xff")
	return m.keys[from:to], nil
}

// TestLoadFollowsTheNews has 200 workers exchange every two seconds, while the number of new objects a minute changes.
func TestLoadFollowsTheNews(t *testing.T) {
	const workers, fixed = 200, 30 + 6 // listings and reports
	store, now := &memory{objects: map[string][]byte{}}, epoch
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
				if _, err := c.Exchange(context.Background(), now, false); err != nil {
					t.Fatal(err)
				}
			}
			now = now.Add(2 * time.Second)
		}
		if got := clients[workers-1].Counts().Requests - before; got != fixed+30*perRound {
			t.Errorf("%d requests in a minute with %d new objects", got, 30*perRound)
		}
	}
}

func FuzzBundle(f *testing.F) {
	f.Add((&Bundle{Version: Version, Inputs: [][]byte{{1}}}).encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		if b, err := decode(digest(data), data); err == nil && b.Version != Version {
			t.Error("another format was accepted")
		} else if _, err := decode("news/0/other", data); err == nil {
			t.Error("a wrong name was accepted")
		}
	})
}
