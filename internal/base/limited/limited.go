// Package limited reads files up to a stated size, so that a device, or a huge file named by mistake, is refused quickly.
package limited

import (
	"bytes"
	"fmt"
	"io"
	"os"

	"github.com/dustin/go-humanize"
)

// Error says that a file is over its limit.
type Error struct {
	Path  string
	Limit int64 // in bytes
}

func (e *Error) Error() string {
	return fmt.Sprintf("%s is larger than the limit of %s", e.Path, humanize.IBytes(uint64(e.Limit)))
}

// ReadFile is os.ReadFile for a file of at most limit bytes. It also takes a pipe.
func ReadFile(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if info.Mode().IsRegular() && info.Size() > limit {
		return nil, &Error{path, limit}
	}
	data := bytes.NewBuffer(make([]byte, 0, min(info.Size(), limit)+bytes.MinRead))
	if _, err := data.ReadFrom(io.LimitReader(file, limit+1)); err != nil {
		return nil, err
	}
	if int64(data.Len()) > limit {
		return nil, &Error{path, limit}
	}
	return data.Bytes(), nil
}
