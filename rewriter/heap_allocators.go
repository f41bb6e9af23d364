package rewriter

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/sieverw/sieverw/internal/binary/image"
)

// Heap checks see only the blocks that come from the C library's allocator, which they replace.
// These find the programs that get theirs elsewhere, where a campaign would find nothing and not say why.

// allocatorMarks are texts that stay in the code of well-known allocators when they are stripped.
var allocatorMarks = []struct{ name, text string }{
	{"jemalloc", "<jemalloc>: "},
	{"tcmalloc", "tcmalloc: large alloc"},
	{"tcmalloc", "tcmalloc.pageheap_free_bytes"},
	{"mimalloc", "mimalloc: error: "},
}

// ownInterfaces are the functions by which a program asks an allocator's shared library directly.
var ownInterfaces = map[string]string{
	"mallocx": "jemalloc", "je_malloc": "jemalloc", "je_mallocx": "jemalloc",
	"tc_malloc": "tcmalloc", "tc_new": "tcmalloc", "mi_malloc": "mimalloc", "mi_zalloc": "mimalloc",
	"GC_malloc": "the Boehm collector", "talloc_pool": "a talloc pool", "apr_palloc": "an APR pool",
}

// allocating are the commonest functions that give a block of the C library's.
var allocating = []string{
	"malloc", "calloc", "realloc", "reallocarray", "posix_memalign", "aligned_alloc", "memalign", "valloc",
	"strdup", "strndup", "getline", "getdelim", "__getdelim", "asprintf", "__asprintf_chk", "_Znwm", "_Znam",
}

// heapWarnings says why heap checks may miss the blocks of a program.
func heapWarnings(s *fileSet) []string {
	var warnings []string
	for _, f := range s.rewritten() {
		if how := ownAllocator(f.image); how != "" {
			warnings = append(warnings, fmt.Sprintf("%s has its own allocator: %s; "+
				"heap checks cannot see errors in those blocks, so use a build with the C library's malloc if there is one",
				f.name, how))
		}
	}
	if len(warnings) == 0 && !slices.ContainsFunc(s.rewritten(), importsAllocator) {
		warnings = append(warnings, fmt.Sprintf("%s imports no malloc, so it may have its own allocator, "+
			"whose blocks heap checks cannot see; if a library does the work, name that with --lib", s.program.name))
	}
	return warnings
}

// ownAllocator says how a file gets memory without the C library, or returns "".
func ownAllocator(im *image.Image) string {
	for _, mark := range allocatorMarks {
		if bytes.Contains(im.Data, []byte(mark.text)) {
			return mark.name + " is linked into it"
		}
	}
	if defines(im, "malloc") {
		return "it defines malloc"
	}
	for _, symbol := range im.DynSyms {
		if name, ok := ownInterfaces[symbol.Name]; ok && !symbol.Defined {
			return "it asks " + name + " for memory by " + symbol.Name
		}
	}
	if replacesRustAllocator(im) {
		return "it is a Rust program that seems to set a #[global_allocator]"
	}
	return ""
}

// replacesRustAllocator goes by the one import that Rust's default allocator has and the rest of its library lacks.
func replacesRustAllocator(im *image.Image) bool {
	hasLibrary := bytes.Contains(im.Data, []byte("RUST_BACKTRACE")) && bytes.Contains(im.Data, []byte("library/std/src/"))
	sharesLibrary := slices.ContainsFunc(im.Needed, func(name string) bool { return strings.HasPrefix(name, "libstd-") })
	return hasLibrary && !sharesLibrary && !imports(im, "posix_memalign")
}

func defines(im *image.Image, name string) bool {
	matches := func(s image.Symbol) bool { return s.Defined && s.Name == name }
	return slices.ContainsFunc(im.DynSyms, matches) || slices.ContainsFunc(im.Symbols, matches)
}

func imports(im *image.Image, name string) bool {
	return slices.ContainsFunc(im.DynSyms, func(s image.Symbol) bool { return !s.Defined && s.Name == name })
}

func importsAllocator(f *file) bool {
	return slices.ContainsFunc(allocating, func(name string) bool { return imports(f.image, name) })
}
