package replay

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/sieverw/sieverw/internal/base/text"
	"github.com/sieverw/sieverw/internal/run/executor"
	"github.com/sieverw/sieverw/internal/run/trace"
)

// Command returns a line of shell that repeats an input's crash as the campaign did: in an empty folder, and on a
// copy under the same name, since the program may go by the name, or change the file.
func (s *Session) Command(crash *trace.Crash, input string) string {
	build := crash.Build
	if build.Fleeting {
		build = trace.Build{Path: s.Program.Modules[0].File}
	}
	input, _ = filepath.Abs(input) // it fails only if the working folder is gone
	w := s.Executor.Workspace
	var sh script
	folder := `"$d"`
	if w.Folder != "" {
		folder = sh.quote(w.Folder)
	}
	file := sh.placeInput(w, input)
	words := []string{"env", "-C", folder}
	for _, variable := range build.Env(w.Settings()) {
		words = append(words, sh.quote(variable))
	}
	if build.Path != w.Name || strings.Contains(build.Path, "=") { // env can set no argv[0], and takes that for a variable
		words = append(words, "bash", "-c", `'exec -a "$0" "$@"'`, sh.quote(w.Name))
	}
	words = append(words, sh.quote(build.Path))
	for _, arg := range w.Args {
		words = append(words, sh.argument(arg, file))
	}
	switch {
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
}

// placeInput adds the steps that copy the input to its place, and returns that as a word.
func (sh *script) placeInput(w *executor.Workspace, input string) string {
	outside := w.OutsideInput()
	if w.Folder == "" || outside == "" {
		sh.steps = append(sh.steps, "d=$(mktemp -d)")
	}
	if outside != "" {
		sh.steps = append(sh.steps, "cp --backup=numbered "+sh.quote(input)+" "+sh.quote(outside))
		return sh.quote(outside)
	}
	name := strings.TrimPrefix(w.Input, w.Scratch+"/")
	if parent := filepath.Dir(name); parent != "." {
		sh.steps = append(sh.steps, `mkdir -p "$d"/`+sh.quote(parent))
	}
	file := `"$d"/` + sh.quote(name)
	sh.steps = append(sh.steps, "cp "+sh.quote(input)+" "+file)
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

// quote is text.Quote, but for the line ends that close a word: the substitution which that uses would drop them.
func (sh *script) quote(word string) string {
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
