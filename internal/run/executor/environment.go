package executor

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// loaderVariables steer the loader and its allocator. They are named one by one, as others that begin alike hold secrets.
var loaderVariables = []string{
	"LD_PRELOAD", "LD_LIBRARY_PATH", "LD_AUDIT", "LD_BIND_NOW", "LD_BIND_NOT", "LD_BIND_LAZY", "LD_DYNAMIC_WEAK",
	"LD_HWCAP_MASK", "LD_ORIGIN_PATH", "LD_ASSUME_KERNEL", "LD_PREFER_MAP_32BIT_EXEC", "GLIBC_TUNABLES",
	"MALLOC_CHECK_", "MALLOC_PERTURB_", "MALLOC_TOP_PAD_", "MALLOC_MMAP_THRESHOLD_", "MALLOC_MMAP_MAX_",
	"MALLOC_TRIM_THRESHOLD_", "MALLOC_ARENA_MAX", "MALLOC_ARENA_TEST",
}

// isKept reports whether a campaign keeps a variable that it inherits.
func isKept(name string) bool {
	return slices.Contains(loaderVariables, name) || slices.Contains(sanitizerVariables, name)
}

// isCredential reports whether a variable is one by which sieverw itself reaches a store.
func isCredential(name string) bool {
	return strings.HasPrefix(name, "AWS_") || strings.HasPrefix(name, "MINIO_")
}

func nameOf(entry string) string {
	name, _, _ := strings.Cut(entry, "=")
	return name
}

// Lookup returns the value of a variable in an environment, or "".
func Lookup(env []string, name string) string {
	for _, entry := range env {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

// overridden returns an environment with some entries set.
func overridden(env []string, entries ...string) []string {
	env = slices.Clone(env)
	for _, entry := range entries {
		env = slices.DeleteFunc(env, func(old string) bool { return nameOf(old) == nameOf(entry) })
		env = append(env, entry)
	}
	return env
}

// Prepended returns an environment in which some items come first in a variable that is a list.
func Prepended(env []string, name string, items ...string) []string {
	if len(items) == 0 {
		return env
	}
	return overridden(env, name+"="+joinList(strings.Join(items, ":"), Lookup(env, name)))
}

// Appended is Prepended for items that come last.
func Appended(env []string, name string, items ...string) []string {
	if len(items) == 0 {
		return env
	}
	return overridden(env, name+"="+joinList(Lookup(env, name), strings.Join(items, ":")))
}

// joinList joins the parts that are not empty. An empty item of a search path would mean the working folder.
func joinList(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ":")
}

// Inherited returns the variables that the program gets from us, and that a campaign must not store.
func (i Invocation) Inherited() []string {
	return slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name := nameOf(entry)
		isGiven := slices.ContainsFunc(i.Env, func(given string) bool { return nameOf(given) == name })
		return isGiven || isKept(name) || isCredential(name)
	})
}

// keptVariables returns the variables that belong to the campaign, with their paths absolute.
func (i Invocation) keptVariables() []string {
	var env []string
	if !i.EnvIsWhole {
		env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return !isKept(nameOf(entry)) })
	}
	env = mapped(overridden(env, i.Env...), anchorVariable)
	preloads := strings.FieldsFunc(Lookup(env, "LD_PRELOAD"), func(r rune) bool { return r == ' ' || r == ':' })
	if len(preloads) == 0 {
		return env
	}
	return Preloading(overridden(env, "LD_PRELOAD="), mapped(preloads, anchorLibrary)...)
}

// Preloading returns an environment in which some libraries are loaded first.
func Preloading(env []string, libraries ...string) []string {
	names := slices.Clone(libraries)
	for k, path := range libraries {
		if strings.Contains(path, " ") { // LD_PRELOAD cannot hold it, but the search path can hold its folder
			env = Prepended(env, "LD_LIBRARY_PATH", filepath.Dir(path))
			names[k] = filepath.Base(path)
		}
	}
	return Prepended(env, "LD_PRELOAD", names...)
}

func anchorVariable(entry string) string {
	name, value, _ := strings.Cut(entry, "=")
	var change func(string) string
	switch {
	case value == "":
		return entry
	case name == "LD_LIBRARY_PATH":
		value, change = strings.ReplaceAll(value, ";", ":"), anchorFolder
	case name == "LD_AUDIT":
		change = anchorLibrary
	case slices.Contains(sanitizerVariables, name):
		change = anchorSanitizerOption
	default:
		return entry
	}
	return name + "=" + strings.Join(mapped(strings.Split(value, ":"), change), ":")
}

func anchorFolder(folder string) string {
	if filepath.IsAbs(folder) || strings.HasPrefix(folder, "$") { // the loader expands $ORIGIN
		return folder
	}
	return anchor(folder)
}

func anchorLibrary(library string) string {
	if !strings.Contains(library, "/") { // the loader searches for it
		return library
	}
	return anchorFolder(library)
}

// Settings returns the variables that a user must set to run the program as the campaign does.
func (w *Workspace) Settings() []string {
	return w.withCaller(overridden(w.Env, w.sanitizer.settings(w.Env)...))
}

// environment returns all the variables of a program that runs in dir.
func (w *Workspace) environment(dir string) []string {
	env := overridden(w.Inherited(), "TMPDIR="+w.Scratch, "PWD="+dir)
	if Lookup(env, "RUST_BACKTRACE") != "" {
		env = overridden(env, "RUST_BACKTRACE=0") // each panic would take a good part of a second
	}
	env = w.withCaller(overridden(env, w.Env...))
	if w.caller != "" {
		env = overridden(env, InputVariable+"="+w.Input)
	}
	// A restartable sequence would have the kernel write to protected memory.
	env = overridden(env, "GLIBC_TUNABLES="+joinList(Lookup(env, "GLIBC_TUNABLES"), "glibc.pthread.rseq=0"))
	return overridden(env, w.sanitizer.settings(w.Env, unattendedOptions)...)
}
