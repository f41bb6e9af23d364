package rewriter

import (
	"debug/elf"
	"errors"
	"fmt"
	"slices"

	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/binary/loader"
)

// autoLibraries, among Options.Libraries, stands for every needed library but the C and C++ runtimes.
const autoLibraries = "auto"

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
	if loader.IsRuntime(f.name) || f.object.Preloaded || !hasCode(f) {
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
