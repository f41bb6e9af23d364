package launcher

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sieverw/sieverw/internal/base/text"
	"github.com/sieverw/sieverw/internal/run/executor"
	"github.com/sieverw/sieverw/internal/run/trace"
)

// shellVariables are set by every shell, whatever its script says.
var shellVariables = []string{"_", "SHLVL", "PWD", "OLDPWD"}

// missingFrom returns the entries of an environment that another lacks, or has with another value.
func missingFrom(other, env []string) []string {
	return slices.DeleteFunc(slices.Clone(env), func(entry string) bool {
		name, _, isVariable := strings.Cut(entry, "=")
		return !isVariable || name == "" || slices.Contains(shellVariables, name) || slices.Contains(other, entry)
	})
}

// addedFor returns the variables that the launcher has set.
func (o *observation) addedFor(l trace.Launch) []string { return missingFrom(o.launches[0].Env, l.Env) }

// removedFor returns the names of those that it has taken away.
func (o *observation) removedFor(l trace.Launch) []string {
	var names []string
	for _, entry := range missingFrom(l.Env, o.launches[0].Env) {
		name, _, _ := strings.Cut(entry, "=")
		isKept := slices.ContainsFunc(l.Env, func(kept string) bool { return strings.HasPrefix(kept, name+"=") })
		if !isKept && !strings.ContainsAny(name, ".-%") { // a shell drops what is no name to it
			names = append(names, name)
		}
	}
	return names
}

// newFolder returns the folder that the launcher has changed to, or "".
func (o *observation) newFolder(l trace.Launch) string {
	if isSameFile(l.Folder, o.folder) {
		return ""
	}
	return l.Folder
}

// invocationOf returns what the user gave, with what the launcher has made of it.
func (o *observation) invocationOf(l trace.Launch) executor.Invocation {
	how := o.given
	how.Args = l.Args[min(1, len(l.Args)):]
	how.Env = slices.Concat(how.Env, o.addedFor(l))
	if folder := o.newFolder(l); folder != "" {
		how.Folder = folder
	}
	if len(l.Args) > 0 && filepath.Base(l.Args[0]) != filepath.Base(l.Path) { // a program may decide by it what to be
		how.Name = l.Args[0]
	}
	return how
}

// words returns the part of a fuzz command that starts the file at path as a launch was started.
func (o *observation) words(l trace.Launch, path string) string {
	var words []string
	for _, entry := range o.addedFor(l) {
		words = append(words, "--env", entry)
	}
	if folder := o.newFolder(l); folder != "" {
		words = append(words, "--cwd", folder)
	}
	return text.Command(slices.Concat(words, []string{"--", path}, o.invocationOf(l).Args)...)
}

// recipe says how to fuzz a program that was launched.
func (o *observation) recipe(l trace.Launch) string {
	rewritten := "./" + filepath.Base(l.Path) + copySuffix
	if isRewritten(l) {
		return "fuzz that: sieverw fuzz ... " + o.words(l, l.Path)
	}
	fuzz := "sieverw fuzz ... " + o.words(l, rewritten)
	if _, err := os.Stat(rewritten); err == nil {
		return "fuzz its copy: " + fuzz
	}
	return fmt.Sprintf("rewrite and fuzz that: %s; %s", text.Command("sieverw", "rewrite", l.Path, "--lib", "auto"), fuzz)
}
