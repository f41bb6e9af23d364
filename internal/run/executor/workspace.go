package executor

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/run/cpu"
	"github.com/sieverw/sieverw/internal/run/sandbox"
)

// Invocation says how a program is given its input. Campaign folders store it.
type Invocation struct {
	Name       string         `json:"name"`                 // argv[0]
	Args       []string       `json:"args"`                 // "@@" stands for the input file
	InputName  string         `json:"input_name,omitempty"` // -f
	Folder     string         `json:"folder,omitempty"`     // where it runs, if not in its scratch folder
	Policy     sandbox.Policy `json:"policy"`
	CrashExits []int          `json:"crash_exit_codes,omitempty"`
}

// InputMark stands for the input file in a program's arguments.
const InputMark = "@@"

// UsesStdin reports whether the input comes on standard input.
func (i Invocation) UsesStdin() bool {
	return i.InputName == "" && !slices.ContainsFunc(i.Args, func(arg string) bool { return strings.Contains(arg, InputMark) })
}

// ArgsFor returns the arguments for one input file.
func (i Invocation) ArgsFor(input string) []string {
	args := make([]string, len(i.Args))
	for k, arg := range i.Args {
		args[k] = strings.ReplaceAll(arg, InputMark, input)
	}
	return args
}

// Anchored makes absolute the arguments that name existing files, since the program runs in another folder.
func (i Invocation) Anchored() Invocation {
	absolute := func(path string) string {
		full, err := filepath.Abs(path)
		if _, missing := os.Stat(path); err != nil || missing != nil {
			return path
		}
		return full
	}
	i.Args, i.Policy.Writable = slices.Clone(i.Args), slices.Clone(i.Policy.Writable)
	for k, arg := range i.Args {
		option, value, joined := strings.Cut(arg, "=")
		// A bare word may be a command or a pattern that only happens to be a folder's name too, as "." is for jq.
		if info, err := os.Stat(arg); i.Folder != "" || arg == i.InputName || err == nil && info.IsDir() && !strings.Contains(arg, "/") {
			continue
		} else if joined && value != "" && strings.HasPrefix(option, "-") {
			i.Args[k] = option + "=" + absolute(value)
		} else if arg != "" {
			i.Args[k] = absolute(arg)
		}
	}
	for k, path := range i.Policy.Writable {
		i.Policy.Writable[k] = absolute(path)
	}
	if i.Folder != "" {
		i.Folder = absolute(i.Folder)
	}
	return i
}

// Workspace is where one executor's program runs.
type Workspace struct {
	Invocation
	Scratch   string // emptied after each run
	Temporary string // what the program sees as /tmp, emptied likewise
	Input     string
	UsesStdin bool
	Core      int // the one core that the program runs on, or cpu.Any
}

// NewWorkspace makes an empty scratch folder.
func NewWorkspace(i Invocation, scratch string) (*Workspace, error) {
	scratch, err := filepath.Abs(scratch)
	if err != nil {
		return nil, err
	}
	w := &Workspace{Invocation: i, Scratch: scratch, Input: filepath.Join(scratch, "input"), UsesStdin: i.UsesStdin(), Core: cpu.Any}
	w.Temporary = scratch + ".tmp"
	w.Policy.Writable = append(slices.Clone(i.Policy.Writable), scratch)
	if i.InputName != "" {
		w.Input = filepath.Join(scratch, i.InputName)
	}
	outside := filepath.IsAbs(i.InputName) || i.InputName != filepath.Base(i.InputName) && i.InputName != "" || i.InputName != "" && i.Folder != ""
	if outside {
		if w.Input = i.InputName; !filepath.IsAbs(w.Input) {
			w.Input = filepath.Join(i.Folder, w.Input)
		}
		w.Policy.Writable = append(w.Policy.Writable, w.Input)
	}
	if len(w.Input) >= abi.MaxPath {
		return nil, fmt.Errorf("the path %s is too long; use a shorter one", w.Input)
	}
	return w, w.Reset(nil)
}

// Reset leaves only the input in the scratch folder.
func (w *Workspace) Reset(input []byte) error {
	entries, _ := os.ReadDir(w.Scratch)
	for _, entry := range entries {
		_ = os.RemoveAll(filepath.Join(w.Scratch, entry.Name())) // what cannot be removed can do little harm
	}
	err := os.MkdirAll(w.Scratch, 0o700)
	if err == nil {
		err = os.WriteFile(w.Input, input, 0o600)
	}
	if err != nil {
		return fmt.Errorf("cannot prepare the program's input: %w; check the folder and its free space", err)
	}
	return nil
}

// Remove deletes the scratch folder.
func (w *Workspace) Remove() { _ = os.RemoveAll(w.Scratch) }

// Process describes a start of the file at path in this workspace.
func (w *Workspace) Process(path string) sandbox.Process {
	dir := w.Scratch
	if w.Folder != "" {
		dir = w.Folder
	}
	// Binding at the start is paid once. A restartable sequence would have the kernel write to protected memory.
	own := []string{"LD_BIND_NOW=1", "TMPDIR=" + w.Scratch, "PWD=" + dir, "GLIBC_TUNABLES=" + strings.TrimPrefix(os.Getenv("GLIBC_TUNABLES")+":glibc.pthread.rseq=0", ":")}
	if os.Getenv("LD_BIND_LAZY") != "" {
		own = own[1:]
	}
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.ContainsFunc(own, func(other string) bool { return strings.HasPrefix(other, name+"=") }) || isCredential(name)
	})
	return sandbox.Process{Path: path, Args: append([]string{w.Name}, w.ArgsFor(w.Input)...), Env: append(env, own...), Dir: dir, Core: w.Core}
}

// isCredential reports whether a variable is one by which sieverw itself reaches a store.
func isCredential(name string) bool {
	return strings.HasPrefix(name, "AWS_") || strings.HasPrefix(name, "MINIO_")
}
