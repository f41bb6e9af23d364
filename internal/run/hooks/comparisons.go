package hooks

import (
	"slices"
	"strings"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/amd64/asm"
	"github.com/sieverw/sieverw/internal/amd64/compare"
	"github.com/sieverw/sieverw/internal/amd64/x86"
	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/trampolines"
)

// ComparisonID numbers a comparison. The runtime logs it as abi.Compare.Site.
type ComparisonID uint32

// Comparison is an instruction that compares two numbers, or a call that may compare two strings.
type Comparison struct {
	Node     cfg.Node
	Hook     Hook   // the one that logs its operands
	Constant bool   // the second operand is
	Ordered  bool   // the branch asks which is greater, not whether they are equal
	Bias     uint64 // was taken from the first operand just before, as for a range or a switch
	Cases    bool   // the constant is the last case of a switch
	Kind     Kind
	Next     uint64 // the instruction after it, if that is in its block; or 0

	ways []cfg.Node // once they have been asked for
}

// CanPass reports whether there is a Passing.
func (c *Comparison) CanPass() bool { return c.Next != 0 }

// Passing returns a stand-in whose hook has the program take the operands for equal.
func (c *Comparison) Passing() *Comparison {
	return &Comparison{Node: c.Node, Hook: Hook{Addr: c.Next, Kind: Pass, ID: c.Hook.ID}}
}

// Kind says what the operands of a Comparison are.
type Kind uint8

// The kinds. Only the first are worth logging all over a run.
const (
	Compared Kind = iota // two values that a branch or a call compares
	Zero                 // a value that a branch tests, and zero
	Tested               // what else a branch or a switch goes by
	Divisor              // and zero
	Extent               // an index, or a size that a call is given; and zero
)

// Decides reports whether a branch goes by operands of this kind.
func (k Kind) Decides() bool { return k <= Tested }

// Strains reports whether an extreme operand of this kind may break the code.
func (k Kind) Strains() bool { return k == Compared || k >= Divisor }

const sizeBits = 4 // see abi.HookCompare

// MaxCase is the highest last case that a Comparison can have.
const MaxCase = 255

// Comparisons finds the comparisons of blocks when they are first asked for, and numbers them in that order.
type Comparisons struct {
	program *program.Program
	all     []Comparison
	byBlock map[cfg.Node][]ComparisonID
}

// NewComparisons returns a table that is empty so far.
func NewComparisons(p *program.Program) *Comparisons {
	return &Comparisons{program: p, byBlock: map[cfg.Node][]ComparisonID{}}
}

// Has reports whether an id was given out.
func (c *Comparisons) Has(id ComparisonID) bool { return int(id) < len(c.all) }

// At returns a comparison.
func (c *Comparisons) At(id ComparisonID) *Comparison { return &c.all[id] }

// In returns the comparisons of a block.
func (c *Comparisons) In(n cfg.Node) []ComparisonID {
	if ids, ok := c.byBlock[n]; ok {
		return ids
	}
	var ids []ComparisonID
	for _, found := range c.find(n) {
		id := ComparisonID(len(c.all))
		found.Hook.ID = uint32(id)
		if found.Hook.Kind == abi.HookCompare {
			found.Hook.ID = uint32(id)<<sizeBits | uint32(found.Hook.A.Size)
		}
		c.all = append(c.all, found)
		ids = append(ids, id)
	}
	c.byBlock[n] = ids
	return ids
}

// Deciding returns those by which a block chooses its way.
func (c *Comparisons) Deciding(n cfg.Node) []ComparisonID {
	ids := slices.DeleteFunc(slices.Clone(c.In(n)), func(id ComparisonID) bool { return !c.all[id].Kind.Decides() })
	if m, id := c.program.Locate(n); len(ids) == 0 && m.FallsFrom(id) != nil && m.FallsFrom(id).Exit == cfg.Branch {
		return c.Deciding(n - 1) // two branches in a row share a comparison
	}
	return ids
}

// Ways returns the blocks among which a comparison chooses.
func (c *Comparisons) Ways(id ComparisonID) []cfg.Node {
	comparison := &c.all[id]
	if comparison.ways == nil {
		comparison.ways = c.waysFrom(comparison.Node)
	}
	return comparison.ways
}

func (c *Comparisons) waysFrom(n cfg.Node) []cfg.Node {
	m, block := c.program.Locate(n)
	direct := m.Blocks[block].Succs
	ways := direct
	for _, to := range direct {
		// The branch on a call's result, and the cases behind a range check, lie one block further.
		if len(ways) == 1 || m.Blocks[to].Exit == cfg.Switch {
			ways = slices.Concat(direct, m.Blocks[to].Succs)
		}
	}
	nodes := make([]cfg.Node, len(ways))
	for i, to := range ways {
		nodes[i] = c.program.Graph.Node(m.Index, to)
	}
	return nodes
}

func (c *Comparisons) find(n cfg.Node) []Comparison {
	m, id := c.program.Locate(n)
	block, code := &m.Blocks[id], m.Instructions(id, nil)
	guardsSwitch := slices.ContainsFunc(block.Succs, func(to cfg.BlockID) bool { return m.Blocks[to].Exit == cfg.Switch })
	var found []Comparison
	for _, site := range compare.Sites(code) {
		compared := comparisonAt(n, site, Compared)
		compared.Cases = guardsSwitch && site.IsConstant() && site.Unsigned() <= MaxCase
		if next := slices.IndexFunc(code, func(in program.Instruction) bool { return in.Addr > site.Addr }); next >= 0 {
			compared.Next = code[next].Addr
		}
		found = append(found, compared)
	}
	add := func(kind Kind, sites ...compare.Site) {
		for _, site := range sites {
			found = append(found, comparisonAt(n, site, kind))
		}
	}
	switch site, withZero, ok := compare.Decider(code); {
	case !ok || len(found) > 0 || block.Exit != cfg.Branch:
	case withZero:
		add(Zero, site)
	default:
		add(Tested, site)
	}
	if block.Exit == cfg.Switch {
		add(Tested, compare.Indexes(code)...)
	} else {
		add(Extent, slices.Concat(compare.Indexes(code), sizesGiven(m, block, code))...)
	}
	add(Divisor, compare.Divisors(code)...)
	if len(code) > 0 && comparesStrings(m, block) {
		hook := Hook{Addr: code[len(code)-1].Addr, Kind: abi.HookStrings}
		hook.A, hook.B = stringsGiven(m, block)
		found = append(found, Comparison{Node: n, Hook: hook})
	}
	return found
}

func comparisonAt(n cfg.Node, site compare.Site, kind Kind) Comparison {
	return Comparison{
		Node: n, Hook: Hook{Addr: site.Addr, Kind: abi.HookCompare, A: argument(site.A), B: argument(site.B)},
		Constant: site.IsConstant(), Ordered: site.Ordered, Bias: site.Bias, Kind: kind,
	}
}

// sizeArguments says in which registers some imports take sizes.
var sizeArguments = map[string][]x86.Reg{
	"malloc": {x86.RDI}, "_Znam": {x86.RDI}, "calloc": {x86.RDI, x86.RSI}, "realloc": {x86.RSI}, "snprintf": {x86.RSI},
	"memcpy": {x86.RDX}, "memmove": {x86.RDX}, "memset": {x86.RDX}, "strncpy": {x86.RDX}, "strncat": {x86.RDX},
	"read": {x86.RDX}, "fread": {x86.RSI, x86.RDX}, "fgets": {x86.RSI},
}

func sizesGiven(m *program.Module, b *cfg.Block, code []program.Instruction) []compare.Site {
	const size = 8
	if len(code) == 0 || b.Exit != cfg.CallImport && b.Exit != cfg.JumpImport {
		return nil
	}
	name := m.Imports[b.Callee].Name
	if checked, ok := strings.CutSuffix(name, "_chk"); ok && !strings.Contains(name, "read") { // those have other arguments
		name = strings.TrimPrefix(checked, "__")
	}
	var sites []compare.Site
	for _, r := range sizeArguments[name] {
		sites = append(sites, compare.Site{Addr: code[len(code)-1].Addr, A: compare.Operand{At: asm.Reg(r), Size: size}})
	}
	return sites
}

func argument(o compare.Operand) trampolines.Argument {
	return trampolines.Argument{Operand: o.At, Size: o.Size, Constant: o.Constant}
}

func pointerIn(r x86.Reg) trampolines.Argument {
	const pointerSize = 8
	return trampolines.Argument{Operand: asm.Reg(r), Size: pointerSize}
}
