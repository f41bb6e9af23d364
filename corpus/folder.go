package corpus

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/sieverw/sieverw/internal/base/atomicfile"
	"github.com/sieverw/sieverw/internal/base/limited"
)

// Kind names a subfolder of inputs.
type Kind string

// The kinds. The first three are AFL++'s.
const (
	Queued  Kind = "queue"
	Crashes Kind = "crashes"
	Hangs   Kind = "hangs"
	Reached Kind = "reached"
	// Unconfirmed holds findings that did not repeat, or were not tried. Their names say which kind they are, and why.
	Unconfirmed Kind = "unconfirmed"
)

// Instance is the name of the AFL++ instance folder that a campaign keeps its inputs in.
const Instance = "default"

// Folder is a campaign's folder, locked for writing. Goroutines may share it.
type Folder struct {
	Path  string
	locks []*os.File

	mutex sync.Mutex
	next  map[Kind]int
}

// Lock makes a campaign's folder if need be, and takes it for this process. It changes nothing else.
func Lock(path string) (*Folder, error) {
	if err := os.MkdirAll(path, 0o755); err != nil {
		return nil, fmt.Errorf("cannot make the campaign folder: %w; give -o another one", err)
	}
	f := &Folder{Path: path, next: map[Kind]int{}}
	err := f.lock(path)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return nil, fmt.Errorf(
			"another campaign is running in %s; stop it first, add workers to it with -j, or give -o another folder",
			path,
		)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use the campaign folder: %w; give -o another one", err)
	}
	return f, nil
}

// takeLock tries for half a second, since the lock of a campaign that was killed may outlast it for a moment.
func takeLock(file *os.File) error {
	const tries, pause = 50, 10 * time.Millisecond
	for try := 1; ; try++ {
		err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if !errors.Is(err, syscall.EWOULDBLOCK) || try == tries {
			return err
		}
		time.Sleep(pause)
	}
}

// lock takes a lock that the kernel drops when its holder dies, however that happens.
// Some network file systems have none.
func (f *Folder) lock(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	if err := takeLock(file); errors.Is(err, syscall.EWOULDBLOCK) {
		_ = file.Close()
		return err
	}
	f.locks = append(f.locks, file)
	return nil
}

// lockInstance takes the lock that AFL++ asks for before it empties an instance's folder.
func (f *Folder) lockInstance() error {
	if len(f.locks) > 1 {
		return nil
	}
	instance := filepath.Join(f.Path, Instance)
	if err := os.MkdirAll(instance, 0o755); err != nil {
		return atomicfile.Describe(instance, err)
	}
	err := f.lock(instance)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return fmt.Errorf(
			"AFL++ is running in %s; give -o another folder, or start AFL++ with -M or -S to share this one",
			instance,
		)
	}
	return err
}

// Prepare makes the subfolders, removes files that were never finished, and finds where the numbering goes on.
func (f *Folder) Prepare() error {
	if err := f.lockInstance(); err != nil {
		return err
	}
	for _, kind := range []Kind{Queued, Crashes, Hangs, Reached, Unconfirmed} {
		if err := os.MkdirAll(Dir(f.Path, kind), 0o755); err != nil {
			return atomicfile.Describe(Dir(f.Path, kind), err)
		}
		atomicfile.Sweep(Dir(f.Path, kind))
		for _, name := range List(f.Path, kind) {
			f.next[kind] = max(f.next[kind], ID(name)+1)
		}
	}
	atomicfile.Sweep(f.Path)
	atomicfile.Sweep(filepath.Join(f.Path, Instance))
	return nil
}

// Close gives the folder up.
func (f *Folder) Close() {
	for _, lock := range f.locks {
		_ = lock.Close() // nothing was written through it
	}
}

// Save writes an input under the next number, followed by a description such as "src:000012", and returns its name.
func (f *Folder) Save(kind Kind, description string, data []byte) (string, error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	name := f.nextName(kind, description)
	if err := f.Replace(kind, name, data); err != nil {
		return "", err
	}
	f.next[kind]++
	return name, nil
}

// Name takes the next number for an input that Replace is to write later.
func (f *Folder) Name(kind Kind, description string) string {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	name := f.nextName(kind, description)
	f.next[kind]++
	return name
}

func (f *Folder) nextName(kind Kind, description string) string {
	return fmt.Sprintf("id:%06d,%s", f.next[kind], description)
}

// Replace writes an input under a name that Save or Name gave.
func (f *Folder) Replace(kind Kind, name string, data []byte) error {
	return atomicfile.Write(filepath.Join(Dir(f.Path, kind), name), data, 0o644)
}

// Remove deletes an input, if it is still there.
func (f *Folder) Remove(kind Kind, name string) error {
	if err := os.Remove(filepath.Join(Dir(f.Path, kind), name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Dir returns the subfolder of a campaign's folder that holds one kind of input.
func Dir(campaign string, kind Kind) string { return filepath.Join(campaign, Instance, string(kind)) }

// List is Names for a caller to whom a subfolder that cannot be read is as good as an empty one.
func List(campaign string, kind Kind) []string {
	names, _ := Names(campaign, kind)
	return names
}

// Names returns the names of a campaign's inputs of one kind, oldest first. A missing subfolder holds none.
func Names(campaign string, kind Kind) ([]string, error) {
	entries, err := os.ReadDir(Dir(campaign, kind))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot read %s: %s; check that it is a folder that you may read", Dir(campaign, kind), Cause(err))
	}
	var names []string
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), "id:") && entry.Type().IsRegular() {
			names = append(names, entry.Name())
		}
	}
	// Numbers outgrow their six digits.
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(ID(a), ID(b)) })
	return names, nil
}

// MaxInput is the size of the largest input that is read from a campaign's folder.
const MaxInput = 1 << 28

// Read returns one of a campaign's inputs.
func Read(campaign string, kind Kind, name string) ([]byte, error) {
	return limited.ReadFile(filepath.Join(Dir(campaign, kind), name), MaxInput)
}

// ID returns the number in an input's name, or -1.
func ID(name string) int {
	id, err := strconv.Atoi(Field(name, "id"))
	if err != nil {
		return -1
	}
	return id
}

// Field returns the value of a field, such as "sig", in an input's name.
func Field(name, key string) string {
	for field := range strings.SplitSeq(name, ",") {
		if value, ok := strings.CutPrefix(field, key+":"); ok {
			return value
		}
	}
	return ""
}
