package output

import (
	"encoding/binary"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/run/sandbox"
)

const ownerReads = 0o400

// Recorder makes records of real files. It stops at the first that does not fit, or that it cannot read.
type Recorder struct {
	room  []byte
	used  int
	isCut bool
}

// NewRecorder returns one that fills room.
func NewRecorder(room []byte) *Recorder { return &Recorder{room: room} }

// Size is how much of the room it has used.
func (r *Recorder) Size() int { return r.used }

// IsCut reports whether something is missing.
func (r *Recorder) IsCut() bool { return r.isCut }

// AddStream adds standard output, and the second time standard error.
func (r *Recorder) AddStream(file *os.File) {
	r.add("", syscall.S_IFREG, io.NewSectionReader(file, 0, abi.MaxOutput))
}

// AddTree adds all that a folder holds, but for the sandbox's mount points.
func (r *Recorder) AddTree(folder, prefix string) {
	root, err := os.OpenRoot(folder)
	if err != nil {
		r.isCut = true
		return
	}
	defer root.Close()
	r.addEntries(root, prefix)
}

func (r *Recorder) addEntries(folder *os.Root, path string) {
	entries, err := fs.ReadDir(folder.FS(), ".")
	for _, entry := range entries {
		if err == nil && !r.isCut {
			err = r.addEntry(folder, entry.Name(), path+"/"+entry.Name())
		}
	}
	r.isCut = r.isCut || err != nil
}

func (r *Recorder) addEntry(folder *os.Root, name, path string) error {
	info, err := folder.Lstat(name)
	if err != nil || sandbox.IsMountPoint(info) {
		return err
	}
	mode := info.Sys().(*syscall.Stat_t).Mode
	if info.Mode().Type() == fs.ModeSymlink {
		target, err := folder.Readlink(name)
		r.add(path, mode, strings.NewReader(target))
		return err
	}
	if info.Mode()&ownerReads == 0 {
		_ = folder.Chmod(name, info.Mode()|ownerReads) // the sandbox let no file get here but the run's own
	}
	switch {
	case info.Mode().IsRegular():
		file, err := folder.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
		if err != nil {
			return err
		}
		defer file.Close()
		r.add(path, mode, file)
	case info.IsDir():
		inner, err := folder.OpenRoot(name)
		if err != nil {
			return err
		}
		defer inner.Close()
		r.add(path, mode, strings.NewReader(""))
		r.addEntries(inner, path)
	default:
		r.add(path, mode, strings.NewReader(""))
	}
	return nil
}

func (r *Recorder) add(path string, mode uint32, data io.Reader) {
	start := r.used + headerSize + len(path)
	if r.isCut || start > len(r.room) || len(path) >= abi.MaxPath {
		r.isCut = true
		return
	}
	size, _ := io.ReadFull(data, r.room[start:]) // it fails whenever there is room to spare
	more, _ := data.Read(make([]byte, 1))
	header := abi.OutputRecord{Mode: mode, PathSize: uint32(len(path)), Size: uint32(size)}
	_, _ = binary.Encode(r.room[r.used:], binary.LittleEndian, header) // it fits
	copy(r.room[r.used+headerSize:], path)
	r.used, r.isCut = start+size, more > 0
}
