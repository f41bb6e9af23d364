package hooks

import (
	"regexp"
	"slices"
	"strings"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/amd64/asm"
	"github.com/sieverw/sieverw/internal/amd64/compare"
	"github.com/sieverw/sieverw/internal/amd64/x86"
	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/trampolines"
)

// The names of functions that compare strings hold one of these.
var comparingNames = []string{"cmp", "compare", "equal", "strstr", "strcasestr", "memmem", "strcoll", "prefix"}

// comparesStrings reports whether a block's call may be of strcmp or a relative: by its name, or because
// its result is tested at once and it is a small function that calls little, as the program's own versions are.
func comparesStrings(m *program.Module, b *cfg.Block) bool {
	switch b.Exit {
	case cfg.CallImport, cfg.JumpImport:
		if name := strings.ToLower(m.Imports[b.Callee].Name); name != "" {
			_, isMember := memberOfString(m.Imports[b.Callee].Name)
			return isMember || slices.ContainsFunc(comparingNames, func(part string) bool { return strings.Contains(name, part) })
		}
	case cfg.Call:
		if !isSmallAndPlain(m, &m.Funcs[m.Blocks[b.Callee].Func]) {
			return false
		}
	default:
		return false
	}
	return len(b.Succs) == 1 && compare.TestsResult(m.Instructions(b.Succs[0], nil))
}

func isSmallAndPlain(m *program.Module, f *cfg.Function) bool {
	const small = 40 // blocks
	blocks := m.Blocks[f.Entry:f.End]
	return len(blocks) <= small && !slices.ContainsFunc(blocks, func(b cfg.Block) bool { return b.Exit == cfg.CallIndirect })
}

// stringsGiven returns the pointers to the two strings that such a call compares.
func stringsGiven(m *program.Module, b *cfg.Block) (first, second trampolines.Argument) {
	if b.Exit == cfg.Call {
		return pointerIn(x86.RDI), pointerIn(x86.RSI)
	}
	name := m.Imports[b.Callee].Name
	if second, isMember := memberOfString(name); isMember {
		return textOf(x86.RDI), second
	}
	if name == "memmem" {
		return pointerIn(x86.RDI), pointerIn(x86.RDX)
	}
	return pointerIn(x86.RDI), pointerIn(x86.RSI)
}

// The members of libstdc++'s std::string that compare, in both of its ABIs. The groups are a range, and a plain pointer.
var comparingMember = regexp.MustCompile(
	`^_ZNK(?:Ss|St7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE)(?:7compare|4find|5rfind)E(mm)?(?:(PKc)|RKS)`)

// memberOfString returns the other string of a call of such a member.
func memberOfString(name string) (other trampolines.Argument, ok bool) {
	match := comparingMember.FindStringSubmatch(name)
	if match == nil {
		return other, false
	}
	register, hasRange, isPlain := x86.RSI, match[1] != "", match[2] != ""
	if hasRange {
		register = x86.RCX
	}
	if isPlain {
		return pointerIn(register), true
	}
	return textOf(register), true
}

// textOf returns the pointer that a std::string starts with.
func textOf(object x86.Reg) trampolines.Argument {
	pointer := pointerIn(object)
	pointer.Operand = asm.Offset(object, 0)
	return pointer
}
