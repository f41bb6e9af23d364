package executor

import (
	"bytes"
	"slices"
	"strings"

	"github.com/sieverw/sieverw/internal/binary/image"
	"github.com/sieverw/sieverw/internal/binary/program"
)

var sanitizerVariables = []string{"ASAN_OPTIONS", "LSAN_OPTIONS", "MSAN_OPTIONS", "TSAN_OPTIONS", "UBSAN_OPTIONS"}

// The options of a sanitizer. The last that names a setting holds, and the user's come after the first of these.
const (
	// Most programs leak, and a size that no allocator could serve gives NULL in any other build.
	defaultOptions = "halt_on_error=1:detect_leaks=0:allocator_may_return_null=1:verify_asan_link_order=0"
	// A report ends in a signal, whatever exit status the user or the vendor chose.
	neededOptions = "abort_on_error=1"
	// The judge reads the report, and knows the symbols itself.
	unattendedOptions = "symbolize=0:log_path=stderr:color=never:print_summary=1:stack_trace_format=DEFAULT:" +
		"strip_path_prefix=''"
)

// sanitizer says what a program was built with.
type sanitizer struct {
	present  bool
	reserves bool // it maps terabytes of shadow memory
	collides bool // and insists on the addresses where the runtime lies
}

// sanitizerOf looks at a program, and at the libraries that are preloaded.
func sanitizerOf(p *program.Program, preloads string) sanitizer {
	// A runtime that was linked in and stripped still holds the format of its summary, and its variable's name.
	holders := slices.DeleteFunc(slices.Clone(p.Modules), func(m *program.Module) bool {
		return !bytes.Contains(m.Image.Data, []byte("SUMMARY: %s: %s"))
	})
	uses := func(name string) bool {
		variable := []byte(strings.ToUpper(name) + "_OPTIONS\x00")
		return strings.Contains(preloads, "lib"+name+".so") || strings.Contains(preloads, "clang_rt."+name) ||
			slices.ContainsFunc(p.Modules, func(m *program.Module) bool { return callsSanitizer(m.Image, name) }) ||
			slices.ContainsFunc(holders, func(m *program.Module) bool { return bytes.Contains(m.Image.Data, variable) })
	}
	collides := uses("msan") || uses("tsan")
	reserves := collides || uses("asan") || uses("lsan")
	return sanitizer{present: reserves || uses("ubsan"), reserves: reserves, collides: collides}
}

func callsSanitizer(im *image.Image, name string) bool {
	file, starter, handlers := "lib"+name+".so", "__"+name+"_init", "__"+name+"_handle_"
	return slices.ContainsFunc(im.Needed, func(library string) bool { return strings.HasPrefix(library, file) }) ||
		slices.ContainsFunc(im.DynSyms, func(s image.Symbol) bool { return s.Name == starter || strings.HasPrefix(s.Name, handlers) })
}

// deathAdvice says what to do about a program that dies before it reads its input.
func (s sanitizer) deathAdvice() string {
	if s.collides {
		return "MemorySanitizer and ThreadSanitizer claim the addresses that sieverw needs, so fuzz another build"
	}
	return "run it by hand with the same arguments to see why"
}

// settings returns the sanitizers' variables, given the user's.
func (s sanitizer) settings(env []string, more ...string) []string {
	if !s.present {
		return nil
	}
	// A runtime reads several of the variables in turn, so a default in one must not undo the user's choice in another.
	defaults := slices.DeleteFunc(strings.Split(defaultOptions, ":"), func(option string) bool {
		return slices.ContainsFunc(sanitizerVariables, func(name string) bool {
			return strings.Contains(Lookup(env, name), nameOf(option)+"=")
		})
	})
	return mapped(sanitizerVariables, func(name string) string {
		return name + "=" + joinList(slices.Concat(defaults, []string{Lookup(env, name), neededOptions}, more)...)
	})
}

func anchorSanitizerOption(option string) string {
	name, path, _ := strings.Cut(option, "=")
	if name != "suppressions" && name != "include" && name != "include_if_exists" {
		return option
	}
	full := anchorIfThere(path)
	if full != path && strings.ContainsAny(full, " ,") {
		full = `"` + full + `"`
	}
	return name + "=" + full
}
