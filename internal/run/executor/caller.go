package executor

import (
	"cmp"
	"os"
	"path/filepath"

	"github.com/sieverw/sieverw/internal/binary/copies"
	"github.com/sieverw/sieverw/internal/run/channel"
	"github.com/sieverw/sieverw/trampolines"
)

// This file is for --call. A library that is loaded first makes the calls, in the rewritten program and the original alike.

// InputVariable tells that library where the input file is.
const InputVariable = "SIEVERW_INPUT"

// ShowingResults returns an invocation that prints what its calls give back, if it has any.
func (i Invocation) ShowingResults() Invocation {
	if len(i.Channel.Calls) > 0 {
		i.Env = overridden(i.Env, "SIEVERW_RESULTS=1")
	}
	return i
}

// keepCaller puts the library where the campaign keeps its copies, so that a command which repeats a finding has it too.
func (w *Workspace) keepCaller() (err error) {
	if len(w.Channel.Calls) == 0 {
		return nil
	}
	fleeting := w.Scratch + CopiesSuffix
	for _, folder := range []string{cmp.Or(w.Copies, fleeting), fleeting} { // a campaign may be read-only
		w.caller, err = copies.Folder(folder).Keep(trampolines.CallLibraryName, trampolines.CallLibrary())
		if err == nil {
			break
		}
	}
	return err
}

// withCaller returns an environment in which the calls are made, once InputVariable is set too.
func (w *Workspace) withCaller(env []string) []string {
	if w.caller == "" || w.hosted == nil {
		return env
	}
	libraries := []string{w.caller}
	// Before glibc 2.34, dlopen is in a library of its own, beside the loader.
	loader, _ := filepath.EvalSymlinks(w.hosted.Modules[0].Rewritten.Interp) // a start without one fails anyway
	if path := filepath.Join(filepath.Dir(loader), "libdl.so.2"); isThere(path) {
		libraries = append(libraries, path)
	}
	return Preloading(overridden(env, "SIEVERW_CALLS="+channel.Plan(w.Channel.Calls)), libraries...)
}

func isThere(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
