package replay

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/internal/base/atomicfile"
	"github.com/sieverw/sieverw/internal/base/limited"
	"github.com/sieverw/sieverw/internal/run/channel"
)

// Minimized says what became of an input, or of a folder of them.
type Minimized struct {
	Output string `json:"output"`
	Before int    `json:"before"`
	After  int    `json:"after"`
	Kept   string `json:"kept"`
	Unit   string `json:"-"` // of Before and After: "byte" or "input"
}

// MinimizePath shrinks the input, or distils the folder, at path. It tells skip of each file that it leaves out.
func (s *Session) MinimizePath(ctx context.Context, path, output string, skip func(path, why string)) (*Minimized, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return s.minimizeFolder(ctx, path, output, skip)
	}
	input, err := s.Read(path)
	if err != nil {
		return nil, err
	}
	if err := atomicfile.CheckReplaceable(output, "-o", func([]byte) bool { return isMinimized(output) }); err != nil {
		return nil, err
	}
	small, kept, err := s.Minimize(ctx, input)
	if err != nil {
		return nil, err
	}
	m := &Minimized{Output: output, Before: len(input), After: len(small), Kept: kept, Unit: "byte"}
	return m, atomicfile.Fill(output, 0o644, func(file *os.File) error {
		digest := sha256.Sum256(small)
		_ = unix.Fsetxattr(int(file.Fd()), minimizedMark, digest[:], 0) // without it, the file is only harder to replace
		_, err := file.Write(small)
		return err
	})
}

// minimizedMark is the extended attribute by which an output is known again, as an input's bytes can carry no mark.
// It holds their hash, so a file that was edited since is the user's.
const minimizedMark = "user.sieverw.minimized"

func isMinimized(path string) bool {
	var marked [sha256.Size]byte
	if _, err := unix.Getxattr(path, minimizedMark, marked[:]); err != nil {
		return false
	}
	data, err := ReadInput(path)
	return err == nil && sha256.Sum256(data) == marked
}

func (s *Session) minimizeFolder(ctx context.Context, folder, output string, skip func(path, why string)) (*Minimized, error) {
	if entries, _ := os.ReadDir(output); len(entries) > 0 {
		return nil, fmt.Errorf("%s is not empty; give -o a new folder", output)
	}
	files, err := corpus.FindSeeds(folder, MaxLen, skip)
	if err != nil {
		return nil, err
	}
	chosen, err := s.Distil(ctx, len(files), func(i int) ([]byte, error) { return s.Read(files[i].Path) })
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(output, 0o755); err != nil {
		return nil, err
	}
	for n, i := range chosen {
		data, err := ReadInput(files[i].Path)
		if err != nil {
			return nil, err
		}
		name := fmt.Sprintf("%04d-%s", n, corpus.Label(files[i].Path))
		if err := atomicfile.Write(filepath.Join(output, name), data, 0o644); err != nil {
			return nil, err
		}
	}
	const kept = "their coverage, reaches and crashes"
	return &Minimized{Output: output, Before: len(files), After: len(chosen), Kept: kept, Unit: "input"}, nil
}

func (s *Session) reader() channel.Reader {
	r := s.how.Reader(MaxLen)
	r.IsClient = s.Executor.IsClient()
	return r
}

// Read returns the input that a file of the user's holds, as a campaign would read it as a seed. Of a capture, that is the first.
func (s *Session) Read(path string) ([]byte, error) {
	data, err := ReadInput(path)
	if err != nil {
		return nil, err
	}
	inputs, warning := s.reader().Read(data)
	if len(inputs) == 0 {
		return nil, fmt.Errorf("%s: %s; name another input", path, warning)
	}
	if warning != "" && s.Tell != nil {
		s.Tell("warning: " + path + ": " + warning)
	}
	return inputs[0], nil
}

// ReadInput reads an input of at most MaxLen bytes.
func ReadInput(path string) ([]byte, error) {
	const maxStream = 16 << 20 // a pipe or a device may be endless, and can be refused only by reading it
	limit := int64(MaxLen)
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		limit = maxStream
	}
	input, err := limited.ReadFile(path, limit)
	if err != nil {
		return nil, fmt.Errorf("%w; name one input file", err)
	}
	return input, nil
}
