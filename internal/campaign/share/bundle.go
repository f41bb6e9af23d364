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
	"time"
)

// Version is the version of a bundle's format.
const Version = 1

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

func (b *Bundle) encode() []byte {
	var packed bytes.Buffer
	w, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed) // nothing here can fail: the level is valid, and the writer is memory
	_ = json.NewEncoder(w).Encode(b)
	_ = w.Close()
	return packed.Bytes()
}

func decode(key string, data []byte) (*Bundle, error) {
	if path.Base(key) != digest(data) {
		return nil, errors.New("its content does not match its name")
	}
	r, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	b := &Bundle{}
	if err := json.NewDecoder(io.LimitReader(r, maxObject)).Decode(b); err != nil {
		return nil, err
	} else if b.Version != Version {
		return nil, fmt.Errorf("it has format %d", b.Version)
	}
	return b, nil
}
