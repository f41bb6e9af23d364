package exchange

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/fuzzer/internal/queue"
	"github.com/sieverw/sieverw/internal/base/limited"
)

// Neighbours finds the inputs that other fuzzers in a campaign's folder have queued. A nil one finds none.
type Neighbours struct {
	folder string
	maxLen int
	board  *Board
	seen   map[string]bool // paths
}

// NewNeighbours returns one that imports inputs of up to maxLen bytes.
func NewNeighbours(folder string, maxLen int, board *Board) *Neighbours {
	return &Neighbours{folder, maxLen, board, map[string]bool{}}
}

// Collect imports what is new, as far as the board has room.
func (n *Neighbours) Collect() {
	if n == nil {
		return
	}
	instances, _ := os.ReadDir(n.folder) // what cannot be read now is tried again
	for _, instance := range instances {
		if instance.Name() == corpus.Instance {
			continue
		}
		folder := filepath.Join(n.folder, instance.Name(), string(corpus.Queued))
		files, _ := os.ReadDir(folder)
		for _, file := range files {
			path := filepath.Join(folder, file.Name())
			if n.seen[path] || !isForeignInput(file) || n.board.Full() {
				continue
			}
			n.seen[path] = true
			if data, err := limited.ReadFile(path, int64(n.maxLen)); err == nil {
				n.board.Import(Input{data, queue.Origin{Source: "sync:" + corpus.Label(instance.Name())}})
			}
		}
	}
}

// isForeignInput is false for an input that came from us, and for an empty file, which is still being written.
func isForeignInput(file fs.DirEntry) bool {
	if !strings.HasPrefix(file.Name(), "id:") || corpus.Field(file.Name(), "sync") == corpus.Instance {
		return false
	}
	info, err := file.Info()
	return err == nil && info.Mode().IsRegular() && info.Size() > 0
}
