// Package copies owns a folder in which a program's files are kept by their hashes, for when those in place change.
//
// Each entry is written whole and never changed, so processes may share the folder.
package copies

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/sieverw/sieverw/internal/base/atomicfile"
	"github.com/sieverw/sieverw/internal/base/limited"
	"github.com/sieverw/sieverw/internal/binary/image"
	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/internal/binary/stored"
)

// Folder is the folder's path. It is made when it is first needed.
type Folder string

// entry names the subfolder for some content. Half of a hash is plenty, and keeps commands readable.
func (f Folder) entry(digest [sha256.Size]byte) string {
	return filepath.Join(string(f), fmt.Sprintf("%x", digest[:sha256.Size/2]))
}

// Original returns the path of a copy of the file that a module was made from. It has the original's name.
func (f Folder) Original(m *program.Module) (string, error) {
	if sha256.Sum256(m.Image.Data) != m.Digest {
		return "", fmt.Errorf("%s is damaged, so its original cannot be recovered; rewrite the original again", m.File)
	}
	path := filepath.Join(f.entry(m.Digest), filepath.Base(m.Path))
	return path, keep(path, m.Image.Data)
}

// Keep returns the path of a file of our own.
func (f Folder) Keep(name string, data []byte) (string, error) {
	path := filepath.Join(f.entry(sha256.Sum256(data)), name)
	return path, keep(path, data)
}

// PathOf returns where Rewritten puts a program.
func (f Folder) PathOf(p *program.Program) string {
	return filepath.Join(f.entry(p.Digest()), filepath.Base(p.Modules[0].File))
}

// Rewritten returns the path of a copy of a rewritten program, as it was when it was opened, with its folder of libraries.
// The program's own file comes last, so a copy that was given up is never taken for whole.
func (f Folder) Rewritten(ctx context.Context, p *program.Program) (string, error) {
	first, path := p.Modules[0], f.PathOf(p)
	libraries := filepath.Join(filepath.Dir(path), filepath.Base(first.LibraryFolder()))
	for i, library := range first.Libraries {
		if err := cmp.Or(keep(filepath.Join(libraries, library.File), p.Modules[i+1].Rewritten.Data), ctx.Err()); err != nil {
			return "", err
		}
	}
	for _, support := range Support(p) {
		if err := keepSupport(filepath.Join(libraries, filepath.Base(support)), support); err != nil {
			return "", err
		}
	}
	return path, keep(path, first.Rewritten.Data)
}

// Support lists what a rewritten program loads from its folder of libraries, besides those that were rewritten:
// the checking allocator, and links into a sysroot.
func Support(p *program.Program) []string {
	first := p.Modules[0]
	if len(first.Libraries) == 0 && !p.HeapChecks() && first.Rewritten.Interp == first.Image.Interp {
		return nil
	}
	var paths []string
	entries, _ := os.ReadDir(first.LibraryFolder()) // the loader names what is missing
	for _, entry := range entries {
		isRewritten := slices.ContainsFunc(first.Libraries, func(l stored.Library) bool { return l.File == entry.Name() })
		if !isRewritten && (entry.Type()&fs.ModeSymlink != 0 || slices.Contains(first.Rewritten.Needed, entry.Name())) {
			paths = append(paths, filepath.Join(first.LibraryFolder(), entry.Name()))
		}
	}
	return paths
}

// HasSupport reports whether a program with heap checks still has its checking allocator.
func HasSupport(p *program.Program) bool {
	return !p.HeapChecks() || slices.ContainsFunc(Support(p), func(path string) bool {
		return slices.Contains(p.Modules[0].Rewritten.Needed, filepath.Base(path))
	})
}

// keepSupport never replaces an earlier copy, which was made nearer to the rewrite.
func keepSupport(path, source string) error {
	if _, err := os.Lstat(path); err == nil {
		return nil
	}
	if target, err := os.Readlink(source); err == nil {
		return link(path, target)
	}
	data, err := limited.ReadFile(source, image.MaxSize)
	if err != nil {
		return err
	}
	return keep(path, data)
}

// Links returns a folder that holds a link of each name to its target.
func (f Folder) Links(targets map[string]string) (string, error) {
	folder := f.entry(sha256.Sum256(fmt.Appendf(nil, "%q", targets)))
	for _, name := range slices.Sorted(maps.Keys(targets)) {
		if err := link(filepath.Join(folder, name), targets[name]); err != nil {
			return "", err
		}
	}
	return folder, nil
}

func link(path, target string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	if err := os.Symlink(target, path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// Holds reports whether the file at path has exactly this content.
func Holds(path string, data []byte) bool {
	const chunkSize = 1 << 20
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() != int64(len(data)) {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	read := make([]byte, min(len(data), chunkSize))
	for chunk := range slices.Chunk(data, chunkSize) {
		if _, err := io.ReadFull(file, read[:len(chunk)]); err != nil || !bytes.Equal(read[:len(chunk)], chunk) {
			return false
		}
	}
	return true
}

// Runnable reports whether we may start the file at path.
func Runnable(path string) bool { return unix.Access(path, unix.X_OK) == nil }

// keep writes a file unless it is there. A rewritten file may have a large hole, which stays one.
func keep(path string, data []byte) error {
	const blockSize = 64 << 10
	if Holds(path, data) && Runnable(path) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return atomicfile.Fill(path, 0o755, func(file *os.File) error {
		zeros := make([]byte, blockSize)
		for at := 0; at < len(data); at += blockSize {
			block := data[at:min(at+blockSize, len(data))]
			if bytes.Equal(block, zeros) {
				continue
			}
			if _, err := file.WriteAt(block, int64(at)); err != nil {
				return err
			}
		}
		return file.Truncate(int64(len(data)))
	})
}
