package executor

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sieverw/sieverw/internal/run/channel"
	"github.com/sieverw/sieverw/internal/run/sandbox"
)

// Invocation says how a program is given its input. Campaign folders store it.
type Invocation struct {
	Name      string          `json:"name"`                 // argv[0]
	Args      []string        `json:"args"`                 // "@@" stands for the input file
	InputName string          `json:"input_name,omitempty"` // -f
	Folder    string          `json:"folder,omitempty"`     // where it runs, if not in its scratch folder
	Pipe      bool            `json:"stdin_pipe,omitempty"` // standard input is a pipe, not a file
	Policy    sandbox.Policy  `json:"policy"`
	Channel   channel.Channel `json:"channel,omitzero"`

	Env []string `json:"env,omitempty"` // NAME=VALUE
	// EnvIsWhole says that Env has the loader's and the sanitizers' variables, so that ours are not passed on.
	EnvIsWhole bool  `json:"env_is_whole,omitempty"`
	CrashExits []int `json:"crash_exit_codes,omitempty"`

	// Needs is what an executor has found out about the program.
	Needs Needs `json:"needs,omitzero"`

	// Copies is the folder in which the campaign keeps the program's files, or "".
	Copies string `json:"-"`
}

// InputMark stands for the input file in a program's arguments.
const InputMark = "@@"

// Validate says what is wrong with the channel, the pipe, the variables or the exit statuses, by the names of their flags.
func (i Invocation) Validate() error {
	if err := i.validateChannel(); err != nil {
		return err
	}
	if i.Pipe && !i.UsesStdin() {
		return errors.New("--stdin-pipe is for an input on standard input; leave out @@ and -f")
	}
	for _, entry := range i.Env {
		if name, _, ok := strings.Cut(entry, "="); !ok || name == "" || strings.Contains(entry, "\x00") {
			return fmt.Errorf("--env takes NAME=VALUE, not %q", entry)
		}
	}
	for _, status := range i.CrashExits {
		if status < 1 || status > math.MaxUint8 {
			return fmt.Errorf("--crash-exit-code takes a number from 1 to %d, not %d", math.MaxUint8, status)
		}
	}
	return nil
}

// OutsideInput returns the path of an input file that lies outside the scratch folder, or "".
func (i Invocation) OutsideInput() string { return i.outside(i.InputName) }

// ArgsFor returns the arguments for one input file.
func (i Invocation) ArgsFor(input string) []string {
	args := make([]string, len(i.Args))
	for k, arg := range i.Args {
		args[k] = substituted(arg, input)
	}
	return args
}

// substituted reads marks from the right, so that "@@@" is an at sign before the path, as a response file needs.
func substituted(arg, input string) string {
	at := strings.LastIndex(arg, InputMark)
	if at < 0 {
		return arg
	}
	return substituted(arg[:at], input) + input + arg[at+len(InputMark):]
}

// Anchored returns an invocation that means the same from any folder and any shell, since the program runs elsewhere,
// and again later. Paths of existing files become absolute, and Env becomes whole.
func (i Invocation) Anchored() Invocation {
	if i.Folder == "" {
		given := i.Args
		i.Args = mapped(i.Args, i.anchorArgument)
		for _, index := range i.Channel.Args { // these are no paths
			i.Args[index-1] = given[index-1]
		}
	} else {
		i.Folder = anchorIfThere(i.Folder)
	}
	i.Policy.Writable = mapped(i.Policy.Writable, anchorIfThere)
	i.Env, i.EnvIsWhole = i.keptVariables(), true
	return i
}

// Continuing returns the invocation for a campaign that resumes an earlier one.
// What was kept holds unless it is given anew, as the earlier findings may not repeat without it.
func (i Invocation) Continuing(earlier Invocation) Invocation {
	i.Env = overridden(earlier.Env, i.Env...)
	if i.Channel.IsZero() && slices.Equal(i.Args, earlier.Args) {
		i.Channel = earlier.Channel
	}
	i.Pipe = i.UsesStdin() && (i.Pipe || earlier.Pipe)
	if len(i.CrashExits) == 0 {
		i.CrashExits = earlier.CrashExits
	}
	return i
}

func (i Invocation) anchorArgument(arg string) string {
	// A bare word may be a command or a pattern that only happens to be a folder's name too, as "." is for jq.
	if info, err := os.Stat(arg); err == nil && info.IsDir() && !strings.Contains(arg, "/") {
		return arg
	}
	prefix, path := "", arg
	if option, value, joined := strings.Cut(arg, "="); joined && value != "" && strings.HasPrefix(option, "-") {
		prefix, path = option+"=", value
	} else if file, isResponse := strings.CutPrefix(arg, "@"); isResponse && !strings.Contains(arg, InputMark) && file != "" {
		prefix, path = "@", file
	}
	if path := filepath.Clean(path); i.InputName != "" && path == filepath.Clean(i.InputName) || slices.Contains(i.Channel.Files, path) {
		return arg
	}
	return prefix + anchorIfThere(path)
}

func anchorIfThere(path string) string {
	if _, err := os.Stat(path); err != nil {
		return path
	}
	return anchor(path)
}

func anchor(path string) string {
	if full, err := filepath.Abs(path); err == nil {
		return full
	}
	return path // the working folder is gone
}

func mapped(words []string, change func(string) string) []string {
	words = slices.Clone(words)
	for i, word := range words {
		words[i] = change(word)
	}
	return words
}
