package record

import (
	"crypto/sha256"
	"fmt"

	"github.com/sieverw/sieverw/internal/binary/image"
)

// Identity tells one build of a file from any other.
type Identity struct {
	SHA256  string `json:"sha256"`
	BuildID string `json:"build_id,omitempty"`
}

// Identify returns that of an original.
func Identify(im *image.Image) Identity {
	return Identity{fmt.Sprintf("%x", sha256.Sum256(im.Data)), fmt.Sprintf("%x", im.BuildID())}
}
