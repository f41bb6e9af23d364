package exchange

import (
	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/fuzzer/internal/queue"
)

// Outbox tells everyone else what one worker has found.
type Outbox struct {
	Worker int
	Board  *Board
	Store  *Store
}

// Input tells of a new entry in the queue.
func (o Outbox) Input(name string, data []byte) {
	o.Board.Announce(o.Worker, Input{data, queue.Origin{Name: name}})
	o.Store.Offer(corpus.Queued, "", data)
}

// Edges tells of new edges.
func (o Outbox) Edges(edges []cfg.Edge) {
	o.Board.AddEdges(edges)
	o.Store.OfferEdges(edges)
}
