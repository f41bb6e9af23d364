package replay

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sieverw/sieverw/internal/base/sequence"
	"github.com/sieverw/sieverw/internal/base/text"
	"github.com/sieverw/sieverw/internal/binary/copies"
	"github.com/sieverw/sieverw/internal/run/executor"
	"github.com/sieverw/sieverw/internal/run/trace"
)

// Command returns a line of shell that repeats an input's crash as the campaign did: in an empty folder, and on a
// copy under the same name, since the program may go by the name, or change the file.
func (s *Session) Command(crash *trace.Crash, input string) string {
	w := s.Executor.Workspace
	if crash.Said == nil {
		return s.command(crash, input, "")
	}
	if talker, err := copies.Folder(w.Copies).Keep("talk.py", talkScript); err == nil && w.Copies != "" {
		return s.command(crash, input, text.Quote(talker))
	}
	return text.Command("sieverw", "replay", input) // the campaign's folder is read-only
}

// command has the program started by a talker, if it has a socket: that is the script's path, as a word.
func (s *Session) command(crash *trace.Crash, input, talker string) string {
	return s.commandIn(&script{}, crash, input, talker)
}

func (s *Session) commandIn(sh *script, crash *trace.Crash, input, talker string) string {
	build := crash.Build
	if build.Fleeting {
		build = trace.Build{Path: s.Program.Modules[0].File}
	}
	input, _ = filepath.Abs(input) // it fails only if the working folder is gone
	w := s.Executor.Workspace
	data, _ := ReadInput(input) // it has just been read
	folder := `"$d"`
	if w.Folder != "" {
		folder = sh.quote(w.Folder)
	}
	file := sh.placeFiles(w, input, data)
	args, variables := w.WordsOf(data)
	words := []string{"env", "-C", folder}
	for _, variable := range build.Env(w.Settings()) {
		words = append(words, sh.quote(variable))
	}
	for _, variable := range variables {
		words = append(words, sh.quoteText(variable))
	}
	if len(w.Channel.Calls) > 0 {
		words = append(words, executor.InputVariable+"="+file)
	}
	// env can set no argv[0], and takes a path with an equals sign for a variable. A library's host has no use for its name.
	if sh.checker != "" {
		words = append(words, sh.checker)
	} else if build.Path != w.Name && !s.Program.IsLibrary() || strings.Contains(build.Path, "=") {
		words = append(words, "bash", "-c", `'exec -a "$0" "$@"'`, sh.quote(cmp.Or(sh.name, w.Name)))
	}
	words = append(words, sh.quote(build.Path))
	for i, arg := range w.Args {
		if slices.Contains(w.Channel.Args, i+1) {
			words = append(words, sh.quoteText(args[i]))
		} else {
			words = append(words, sh.argument(arg, file))
		}
	}
	switch {
	case crash.Said != nil:
		words = slices.Concat([]string{"python3", talker}, sh.talkerArguments(w, crash.Said, folder), []string{sh.quote(input)}, words)
	case w.Pipe:
		words = slices.Insert(words, 0, "cat", file, "|")
	case w.UsesStdin:
		words = append(words, "<", file)
	case !crash.IgnoresStdin:
		words = append(words, "< /dev/null")
	}
	return sh.line(strings.Join(words, " "))
}

// script is the steps that come before a command.
type script struct {
	steps        []string
	needsNewline bool

	// These are for another machine.
	elsewhere     func(path string) (word string)
	name, checker string // argv[0], and what the program is run under
}

// placeFiles adds the steps that put the files of an input in their places, and returns the input file as a word.
func (sh *script) placeFiles(w *executor.Workspace, input string, data []byte) (file string) {
	if w.Folder == "" || w.OutsideInput() == "" {
		sh.steps = append(sh.steps, "d=$(mktemp -d)")
	}
	paths := make([]string, w.Channel.Words())
	for _, extra := range w.Extras {
		paths = append(paths, extra.Path)
	}
	if w.HasMain() {
		paths = append(paths, w.Input)
	}
	parts, at := w.Parts(data), 0
	for i, path := range paths {
		source := sh.quote(input)
		if len(paths) > 1 {
			at += sequence.HeaderSize
			source = fmt.Sprintf("tail -c +%d %s | head -c %d", at+1, source, len(parts[i]))
			at += len(parts[i])
		}
		if path != "" {
			file = sh.placeFile(w, path, source, len(paths) == 1)
		}
	}
	return file
}

// placeFile takes a file to copy, or else a command that prints the bytes. It keeps a file of the user's that is in the way.
func (sh *script) placeFile(w *executor.Workspace, path, source string, isFile bool) string {
	name, isInScratch := strings.CutPrefix(path, w.Scratch+"/")
	file, copier := `"$d"/`+sh.quote(name), "cp "
	if !isInScratch {
		file, copier = sh.quote(path), "cp --backup=numbered "
	} else if parent := filepath.Dir(name); parent != "." {
		sh.steps = append(sh.steps, `mkdir -p "$d"/`+sh.quote(parent))
	}
	if isFile {
		sh.steps = append(sh.steps, copier+source+" "+file)
	} else {
		sh.steps = append(sh.steps, source+" | "+copier+"/dev/stdin "+file)
	}
	return file
}

// argument makes a word of an argument, with file in the place of each input mark.
func (sh *script) argument(arg, file string) string {
	pieces := strings.Split(arg, executor.InputMark)
	for i, piece := range pieces {
		if piece != "" || arg == "" {
			pieces[i] = sh.quote(piece)
		}
	}
	return strings.Join(pieces, file)
}

// quoteText is text.Quote, but for the line ends that close a word: the substitution which that uses would drop them.
func (sh *script) quoteText(word string) string {
	body := strings.TrimRight(word, "\n")
	sh.needsNewline = sh.needsNewline || body != word
	return text.Quote(body) + strings.Repeat(`"$nl"`, len(word)-len(body))
}

func (sh *script) line(command string) string {
	var steps []string
	if sh.needsNewline {
		steps = []string{`nl=$(printf '\n.')`, "nl=${nl%.}"}
	}
	return strings.Join(slices.Concat(steps, sh.steps, []string{command}), " && ")
}
