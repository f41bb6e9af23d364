package exchange

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"weak"

	"github.com/sieverw/sieverw/cfg"
)

func taken(b *Board, worker int) (names []string) {
	inputs, _ := b.Take(worker)
	for _, input := range inputs {
		names = append(names, string(input.Data))
	}
	return names
}

func TestEachInputGoesOnceToThoseWhoNeedIt(t *testing.T) {
	b := NewBoard(3)
	b.Announce(1, Input{Data: []byte("found")})
	b.Import(Input{Data: []byte("foreign")})
	for worker, want := range [][]string{{"found", "foreign"}, nil, {"found"}} {
		if got, again := taken(b, worker), taken(b, worker); !slices.Equal(got, want) || again != nil {
			t.Errorf("worker %d took %q, and then %q", worker, got, again)
		}
	}
}

func TestAnInputThatWasTakenIsFreed(t *testing.T) {
	b, data := NewBoard(1), make([]byte, 64<<20)
	watched := weak.Make(&data[0])
	b.Import(Input{Data: data})
	wasFull := b.Full()
	b.Take(0)
	runtime.GC()
	if held := watched.Value() != nil; held || !wasFull || b.Full() {
		t.Errorf("held: %v; full before: %v, and after: %v", held, wasFull, b.Full())
	}
}

func TestAnEdgeIsListedOnce(t *testing.T) {
	b, first, second := NewBoard(1), cfg.Edge{Site: 1, Callee: 2}, cfg.Edge{Site: 1, Callee: 3}
	b.AddEdges([]cfg.Edge{first})
	b.Take(0)
	b.AddEdges([]cfg.Edge{first, second, second})
	if _, news := b.Take(0); !slices.Equal(news, []cfg.Edge{second}) || len(b.Edges()) != 2 {
		t.Errorf("news %v of %v", news, b.Edges())
	}
}

func TestNeighboursGiveOnlyTheirOwnWholeInputs(t *testing.T) {
	folder, b := t.TempDir(), NewBoard(1)
	write := func(name, content string) {
		path := filepath.Join(folder, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	write("afl/queue/id:000000", "good")
	write("afl/queue/id:000001,sync:default", "ours")
	write("afl/queue/id:000002", "too long")
	write("afl/queue/id:000003", "")
	write("default/queue/id:000000", "ours")
	n := NewNeighbours(folder, 4, b)
	n.Collect()
	write("afl/queue/id:000003", "late")
	n.Collect()
	if got := taken(b, 0); !slices.Equal(got, []string{"good", "late"}) {
		t.Errorf("took %q", got)
	}
}
