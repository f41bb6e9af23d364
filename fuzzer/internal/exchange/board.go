// Package exchange passes inputs and edges between a campaign's workers, AFL++ instances in its folder, and a store.
package exchange

import (
	"slices"
	"sync"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/fuzzer/internal/queue"
)

// Input is an input for a worker to try.
type Input struct {
	Data []byte
	From queue.Origin
}

// Board holds news until the workers have taken it. Goroutines may share it.
type Board struct {
	mutex sync.Mutex
	boxes []box // by worker
	edges []cfg.Edge
	known map[cfg.Edge]bool
}

// box is what one worker has still to take.
type box struct {
	inputs    []Input
	bytes     int
	edgesRead int
}

// NewBoard returns an empty board.
func NewBoard(workers int) *Board {
	return &Board{boxes: make([]box, workers), known: map[cfg.Edge]bool{}}
}

func (b *box) add(input Input) {
	b.inputs = append(b.inputs, input)
	b.bytes += len(input.Data)
}

// Announce gives the other workers an input that one has queued.
func (b *Board) Announce(worker int, input Input) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	for i := range b.boxes {
		if i != worker {
			b.boxes[i].add(input)
		}
	}
}

// Import gives the first worker an input from outside. If that is worth keeping, it announces it.
func (b *Board) Import(input Input) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.boxes[0].add(input)
}

// Full reports whether so much waits for the first worker that importing should wait too.
func (b *Board) Full() bool {
	const enoughBytes, enoughInputs = 64 << 20, 1 << 16
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.boxes[0].bytes >= enoughBytes || len(b.boxes[0].inputs) >= enoughInputs
}

// AddEdges gives every worker the edges that the board does not have yet.
func (b *Board) AddEdges(edges []cfg.Edge) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	for _, edge := range edges {
		if !b.known[edge] {
			b.known[edge] = true
			b.edges = append(b.edges, edge)
		}
	}
}

// Edges returns all edges so far, each once.
func (b *Board) Edges() []cfg.Edge {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return slices.Clone(b.edges)
}

// Take returns what has come for a worker since it last asked. The board keeps no input that it has handed out.
func (b *Board) Take(worker int) ([]Input, []cfg.Edge) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	own := b.boxes[worker]
	b.boxes[worker] = box{edgesRead: len(b.edges)}
	return own.inputs, b.edges[own.edgesRead:]
}
