// Package output owns the records in which a run's output crosses shared memory. It reads those that the runtime
// writes for a run from the snapshot, and writes the same for a forked run.
package output

import (
	"bytes"
	"encoding/binary"
	"io/fs"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/sieverw/sieverw/internal/abi"
)

// Output is what a run printed, and the files that it left.
type Output struct {
	Stdout, Stderr []byte
	Replies        []byte // all that it sent to the peer of a session
	Files          []File // in the order of their paths
	// Cut says that something is missing, as there was more than abi.MaxOutput, or a path of over abi.MaxPath bytes.
	Cut bool
}

// File is a file, a folder or a link.
type File struct {
	Path string // from the scratch folder, or else it starts with "/tmp/"
	Mode fs.FileMode
	Data []byte // of a link, its target
}

// The paths in records start with one of these, and a slash.
const (
	ScratchPrefix   = "."
	TemporaryPrefix = "/tmp"
)

const repliesPath = "replies"

const headerSize = int(unsafe.Sizeof(abi.OutputRecord{}))

// Parse reads a run's records, whose bytes the result shares. The program may have written over them,
// so it stops at the first that makes no sense.
func Parse(records []byte) Output {
	var o Output
	for i := 0; len(records) > 0; i++ {
		header, path, data, ok := split(records)
		switch {
		case ok && i == 0:
			o.Stdout = data
		case ok && i == 1:
			o.Stderr = data
		case ok && path == repliesPath:
			o.Replies = data
		case ok && isPlain(path):
			o.Files = append(o.Files, File{strings.TrimPrefix(path, ScratchPrefix+"/"), modeOf(header.Mode), data})
		default:
			o.Cut, records = true, nil
			continue
		}
		records = records[headerSize+len(path)+len(data):]
	}
	slices.SortFunc(o.Files, func(a, b File) int { return strings.Compare(a.Path, b.Path) })
	return o
}

func split(records []byte) (header abi.OutputRecord, path string, data []byte, ok bool) {
	if len(records) < headerSize {
		return header, "", nil, false
	}
	word := binary.LittleEndian.Uint32
	header = abi.OutputRecord{Mode: word(records), PathSize: word(records[4:]), Size: word(records[8:])}
	rest := records[headerSize:]
	if int(header.PathSize)+int(header.Size) > len(rest) {
		return header, "", nil, false
	}
	return header, string(rest[:header.PathSize]), rest[header.PathSize:][:header.Size:header.Size], true
}

// isPlain reports whether a path leads down from one of the two folders.
func isPlain(path string) bool {
	rest, found := strings.CutPrefix(path, ScratchPrefix+"/")
	if !found {
		rest, found = strings.CutPrefix(path, TemporaryPrefix+"/")
	}
	for name := range strings.SplitSeq(rest, "/") {
		if name == "" || name == "." || name == ".." || strings.Contains(name, "\x00") {
			return false
		}
	}
	return found
}

var types = map[uint32]fs.FileMode{
	unix.S_IFDIR: fs.ModeDir, unix.S_IFLNK: fs.ModeSymlink, unix.S_IFIFO: fs.ModeNamedPipe, unix.S_IFSOCK: fs.ModeSocket,
}

func modeOf(mode uint32) fs.FileMode { return types[mode&unix.S_IFMT] | fs.FileMode(mode).Perm() }

// DropInput leaves out what the run was given: the folders that lead to its input, and the input if it is unchanged.
func (o *Output) DropInput(path string, input []byte) {
	o.Files = slices.DeleteFunc(o.Files, func(f File) bool {
		if f.Mode.IsDir() {
			return strings.HasPrefix(path, f.Path+"/")
		}
		return f.Path == path && f.Mode.IsRegular() && bytes.Equal(f.Data, input)
	})
}
