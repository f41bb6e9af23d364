package executor

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/base/limited"
	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/internal/run/cpu"
	"github.com/sieverw/sieverw/internal/run/sandbox"
)

// Workspace is where one executor's or one judge's program runs.
type Workspace struct {
	Invocation
	Scratch   string // emptied after each run
	Temporary string // what the program sees as /tmp, emptied likewise
	Input     string // the input's path, for the program
	InputFile string // the same for us; it differs where a file of ours stands in for the user's
	Extras    []Extra
	UsesStdin bool
	Core      int // the one core that the program runs on, or cpu.Any

	hosted    *program.Program
	caller    string // the library that makes the calls, or ""
	sanitizer sanitizer
	inputMode uint32         // as it was first made
	policy    sandbox.Policy // as it was given
	public    string         // a folder of ours that holds the others, or ""
	borrowed  *os.File       // an input file that other workspaces use too
	room      []byte         // for Output
}

const usualInputName = "input"

// The suffixes that name what lies beside a scratch folder.
const (
	temporarySuffix = ".tmp"
	standInSuffix   = ".input"
	// CopiesSuffix names the folder that serves where there is no Invocation.Copies.
	CopiesSuffix = ".copies"
)

// NewWorkspace makes an empty scratch folder.
func NewWorkspace(i Invocation, scratch string) (*Workspace, error) {
	return newWorkspace(i, scratch, sandbox.NamespaceError() == nil)
}

func newWorkspace(i Invocation, scratch string, hasNamespaces bool) (*Workspace, error) {
	scratch, err := filepath.Abs(scratch)
	if err != nil {
		return nil, err
	}
	if !i.EnvIsWhole {
		i.Env, i.EnvIsWhole = i.keptVariables(), true
	}
	w := &Workspace{Invocation: i, UsesStdin: i.UsesStdin(), Core: cpu.Any, policy: i.Policy}
	w.moveTo(scratch)
	w.Remove() // what a campaign that was killed has left
	if err := w.makeFolders(); err != nil {
		return nil, fmt.Errorf("cannot make the program's scratch folder: %w", err)
	}
	if err := cmp.Or(w.placeInput(hasNamespaces), w.placeExtras(hasNamespaces), w.keepCaller()); err != nil {
		w.Remove()
		return nil, err
	}
	defer w.Hold()()
	err = w.Reset(nil)
	if err == nil && w.Needs.Access {
		err = os.Chmod(w.InputFile, 0o644)
	}
	var info unix.Stat_t
	_ = unix.Lstat(w.InputFile, &info) // Reset has said so if it is missing
	w.inputMode = info.Mode
	return w, err
}

func (w *Workspace) moveTo(scratch string) {
	w.Scratch, w.Temporary = scratch, scratch+temporarySuffix
	w.Policy.Writable = append(slices.Clone(w.policy.Writable), scratch)
	w.Policy.Temporary, w.Policy.OneGroup = w.Temporary, true
}

// makeFolders gives them the usual modes whatever the umask, since the program may become another user.
func (w *Workspace) makeFolders() error {
	if w.Needs.Access {
		if err := w.moveToPublic(); err != nil {
			return err
		}
	}
	return errors.Join(
		os.MkdirAll(w.Scratch, 0o755), os.Chmod(w.Scratch, 0o755),
		os.MkdirAll(w.Temporary, 0o700), os.Chmod(w.Temporary, 0o777|os.ModeSticky))
}

// Uncontained returns the workspace for a program that runs outside the sandbox, and so sees the real files.
func (w *Workspace) Uncontained() (*Workspace, error) {
	bare := *w
	if err := bare.placeExtras(false); err != nil || w.InputFile == w.Input {
		return &bare, err
	}
	return &bare, bare.placeInput(false)
}

// placeInput decides where the input lies.
func (w *Workspace) placeInput(hasNamespaces bool) error {
	outside := w.OutsideInput()
	w.Input = cmp.Or(outside, filepath.Join(w.Scratch, cmp.Or(w.InputName, usualInputName)))
	w.InputFile = w.Input
	switch {
	case len(w.Input) >= abi.MaxPath:
		return fmt.Errorf("the path %s is too long; use a shorter one", w.Input)
	case outside == "" && !strings.HasPrefix(w.Input, w.Scratch+"/"):
		return fmt.Errorf("-f %s names no file in the program's scratch folder; give an absolute path, or add --cwd", w.InputName)
	case outside == "":
		return nil
	case hasNamespaces:
		w.InputFile = w.Scratch + standInSuffix
		return w.standIn(w.Input, w.InputFile)
	}
	return w.borrow()
}

// standIn gives the program a file of ours at a path. The one that is really there is never opened.
func (w *Workspace) standIn(path, ours string) error {
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = os.WriteFile(path, nil, 0o600) // a mount needs a place
	} else if err == nil && !info.Mode().IsRegular() {
		err = errors.New("it is not a regular file")
	}
	if err != nil {
		return fmt.Errorf("cannot put the input at %s: %w; check -f and --input-file", path, err)
	}
	if w.Policy.StandIns == nil {
		w.Policy.StandIns = map[string]string{}
	}
	w.Policy.StandIns[path] = ours
	return nil
}

// borrow uses the file at the input's path itself. It is empty between runs, so any content is the user's.
func (w *Workspace) borrow() error {
	file, err := os.OpenFile(w.Input, os.O_RDWR|os.O_CREATE|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0o600)
	if err != nil {
		return fmt.Errorf("cannot put the input at %s: %w; check -f", w.Input, err)
	}
	lock(file, unix.LOCK_EX)
	info, err := file.Stat()
	lock(file, unix.LOCK_UN)
	if err != nil || !info.Mode().IsRegular() || info.Size() > 0 {
		_ = file.Close()
		return fmt.Errorf("%s exists, and each input would replace it; move it away, or give -f another name", w.Input)
	}
	w.borrowed = file
	w.Policy.Writable = append(w.Policy.Writable, w.Input)
	return nil
}

func lock(file *os.File, how int) {
	for errors.Is(unix.Flock(int(file.Fd()), how), unix.EINTR) { // some network file systems have no locks
	}
}

// Hold keeps other workspaces from the input file until release is called. Usually there is none that could use it.
func (w *Workspace) Hold() (release func()) {
	if w.borrowed == nil {
		return func() {}
	}
	lock(w.borrowed, unix.LOCK_EX)
	return func() {
		_ = w.borrowed.Truncate(0) // if this fails, the next campaign asks to have the file moved
		lock(w.borrowed, unix.LOCK_UN)
	}
}

// Host fits the workspace to the program that will run in it.
func (w *Workspace) Host(p *program.Program) {
	if w.hosted != p {
		w.hosted = p
		w.sanitizer = sanitizerOf(p, Lookup(w.Env, "LD_PRELOAD"))
		w.Policy.Visible = w.neededPaths(p.Modules)
	}
}

// HostCommand fits the workspace to a script, or another file that was not rewritten.
func (w *Workspace) HostCommand(path string) {
	const mostRead = 1 << 20
	text, _ := limited.ReadFile(path, mostRead) // a larger one is no wrapper
	here, _ := os.Getwd()
	w.Policy.Visible = slices.Concat(w.neededPaths(nil), foldersNamedIn(text), []string{path, here})
}

// Reset leaves only the input in the scratch folder, and nothing in the program's /tmp.
func (w *Workspace) Reset(input []byte) error {
	entries, _ := os.ReadDir(w.Temporary)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && !sandbox.IsMountPoint(info) {
			removeAll(filepath.Join(w.Temporary, entry.Name()))
		}
	}
	err := emptyBut(w.Scratch, w.inputInScratch())
	if err == nil {
		w.dropStrangeInput()
		err = cmp.Or(overwrite(w.InputFile, w.MainPart(input)), w.writeExtras(input))
	}
	if err != nil {
		return fmt.Errorf("cannot prepare the program's input: %w; check that the folder is still there, and has room", err)
	}
	return nil
}

// dropStrangeInput removes a file that a run has put in the input's place, or an input that it has given another name.
func (w *Workspace) dropStrangeInput() {
	var info unix.Stat_t
	if w.inputInScratch() == "" || unix.Lstat(w.InputFile, &info) != nil {
		return
	}
	if info.Mode != w.inputMode || info.Nlink != 1 {
		_ = os.Remove(w.InputFile) // if it stays, it is overwritten all the same
	}
}

// inputInScratch returns the input's path from the scratch folder, or "" if it lies elsewhere.
func (w *Workspace) inputInScratch() string {
	rest, found := strings.CutPrefix(w.InputFile, w.Scratch+"/")
	if !found {
		return ""
	}
	return rest
}

// emptyBut removes all from a folder but the regular file at a relative path, whose folders it makes if need be.
// An empty path keeps nothing.
func emptyBut(folder, kept string) error {
	name, rest, isFolder := strings.Cut(kept, "/")
	entries, err := os.ReadDir(folder)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		isRightKind := isFolder && entry.IsDir() || !isFolder && entry.Type().IsRegular()
		if entry.Name() != name || !isRightKind {
			removeAll(filepath.Join(folder, entry.Name()))
		}
	}
	if name == "" || !isFolder {
		return nil
	}
	if err := os.Mkdir(filepath.Join(folder, name), 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return emptyBut(filepath.Join(folder, name), rest)
}

// overwrite truncates after the write, not before, which spares the file system a flush.
func overwrite(path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|unix.O_NOFOLLOW, 0o644)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Truncate(int64(len(data))), file.Close())
}

// Remove deletes all that the workspace made.
func (w *Workspace) Remove() {
	for _, path := range []string{w.Scratch, w.Temporary, w.Scratch + standInSuffix, w.Scratch + CopiesSuffix, w.public} {
		removeAll(path)
	}
	for n := range w.Channel.Files {
		removeAll(fmt.Sprint(w.Scratch, standInSuffix, n))
	}
	if w.borrowed != nil {
		_ = w.borrowed.Close()
		w.borrowed = nil
	}
}

// Process describes a start of the file at path in this workspace, with empty arguments and variables for an input's.
func (w *Workspace) Process(path string) sandbox.Process { return w.ProcessFor(path, nil) }

// ProcessFor describes a start for one input.
func (w *Workspace) ProcessFor(path string, input []byte) sandbox.Process {
	dir := cmp.Or(w.Folder, w.Scratch)
	args, variables := w.WordsOf(input)
	return sandbox.Process{
		Path: path, Args: append([]string{w.Name}, args...), Env: overridden(w.environment(dir), variables...), Dir: dir,
		Core: w.Core, Reserves: w.reserves(),
	}
}

func (w *Workspace) reserves() bool { return w.sanitizer.reserves || w.Needs.Room }
