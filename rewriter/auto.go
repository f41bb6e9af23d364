package rewriter

import (
	"debug/elf"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sieverw/sieverw/internal/abi"
)

// autoLibraries, among Options.Libraries, stands for every needed library but the C and C++ runtimes.
const autoLibraries = "auto"

// runtimes are the libraries that come with the C library or the compiler, by their sonames up to ".so".
var runtimes = []string{
	"libc", "libm", "libmvec", "libdl", "libpthread", "librt", "libutil", "libanl", "libresolv", "libBrokenLocale",
	"libgcc_s", "libatomic", "libssp", "libstdc++", "libc++", "libc++abi",
	"libasan", "libubsan", "libtsan", "liblsan", "libhwasan",
}

func isRuntime(soname string) bool {
	stem, _, _ := strings.Cut(soname, ".so")
	hasPrefix := func(prefix string) bool { return strings.HasPrefix(stem, prefix) }
	return slices.Contains(runtimes, stem) || slices.ContainsFunc([]string{"ld-", "libc.musl-", "libclang_rt."}, hasPrefix)
}

// withoutAuto returns the libraries that were named one by one, and whether the others are wanted too.
func withoutAuto(libraries []string) (named []string, auto bool) {
	named = slices.DeleteFunc(slices.Clone(libraries), func(name string) bool { return name == autoLibraries })
	return named, len(named) < len(libraries)
}

// failures says, by their paths, why some libraries that nobody named could not be rewritten.
type failures map[string]error

// errStartOver ends a rewrite that has met new failures. The other copies ask for those that failed, so none can stay.
var errStartOver = errors.New("the rewrite must start over")

// offer takes a library that nobody named, if it can be rewritten. If not, that is only worth a note.
func (s *fileSet) offer(o Options, f *file) {
	if isRuntime(f.name) || f.object.Preloaded || !hasCode(f) {
		return
	}
	f.optional = true
	err := s.failed[f.path]
	if err == nil && len(s.libraries)+len(o.Libraries) >= abi.MaxModules-1 {
		err = fmt.Errorf("%s is beyond the limit of %d libraries", f.path, abi.MaxModules-1)
	}
	if err == nil {
		err = s.take(o, f, autoLibraries)
	}
	if err != nil {
		s.notes = append(s.notes, fmt.Sprintf("%s is left as it is: %v", f.name, err))
	}
}

// hasCode is false for a library of data, in which there is nothing to see.
func hasCode(f *file) bool {
	return slices.ContainsFunc(f.image.Loads(), func(p elf.Prog64) bool { return elf.ProgFlag(p.Flags)&elf.PF_X != 0 })
}
