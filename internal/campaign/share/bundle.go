package share

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"sync"
	"time"

	"github.com/sieverw/sieverw/internal/base/limited"
)

// Version is the version of a bundle's format.
const Version = 1

// Limits of a bundle.
const (
	maxBundle = 256 << 20 // bytes, packed or not
	maxValues = 1 << 22   // an empty one takes three bytes in the file, and twenty times that in memory
	// bundleEntries is the most inputs, edges and findings that are sent in one, which keeps it well within maxValues.
	bundleEntries = 1 << 16
)

// Bundle is one worker's news.
type Bundle struct {
	Version  int        `json:"version"`
	Program  string     `json:"program"` // the original's SHA-256
	Rewrite  string     `json:"rewrite"` // the edges hold only for this one
	Inputs   [][]byte   `json:"inputs,omitempty"`
	Edges    [][3]int32 `json:"edges,omitempty"`
	Findings []Finding  `json:"findings,omitempty"`
}

// Finding is a crash, a hang or a reach.
type Finding struct {
	Kind        string `json:"kind"`
	Description string `json:"description"`
	Data        []byte `json:"data"`
}

func (b *Bundle) empty() bool { return len(b.Inputs)+len(b.Edges)+len(b.Findings) == 0 }

const (
	newsPrefix   = "news/"
	statusPrefix = "status/"
	// A bundle's key starts with its period, so that a reader lists only recent ones, however many there are.
	period = 30 * time.Second
)

func periodKey(t time.Time) string {
	return fmt.Sprintf("%s%010d/", newsPrefix, t.Unix()/int64(period.Seconds()))
}

func digest(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

// packers saves setting up a megabyte of tables for each small bundle.
var packers = sync.Pool{New: func() any {
	w, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // the level is valid
	return w
}}

// encode cannot fail, as it writes to memory.
func (b *Bundle) encode() []byte {
	var packed bytes.Buffer
	w := packers.Get().(*gzip.Writer)
	defer packers.Put(w)
	w.Reset(&packed)
	_ = json.NewEncoder(w).Encode(b)
	_ = w.Close()
	return packed.Bytes()
}

var errOtherProgram = errors.New("it is from another program")

func decode(key string, data []byte) (*Bundle, error) {
	if path.Base(key) != digest(data) {
		return nil, errors.New("its content does not match its name")
	}
	r, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	unpacked, err := io.ReadAll(io.LimitReader(r, maxBundle+1))
	switch {
	case err != nil:
		return nil, err
	case len(unpacked) > maxBundle:
		return nil, &limited.Error{Path: "what it unpacks to", Limit: maxBundle}
	case bytes.Count(unpacked, []byte(",")) > maxValues:
		return nil, fmt.Errorf("it holds more than the limit of %d values", maxValues)
	}
	b := &Bundle{}
	if err := json.Unmarshal(unpacked, b); err != nil {
		return nil, err
	}
	if b.Version != Version {
		return nil, fmt.Errorf("it has format %d", b.Version)
	}
	return b, nil
}
