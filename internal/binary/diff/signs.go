package diff

import (
	"regexp"
	"slices"
	"strings"

	"golang.org/x/arch/x86/x86asm"

	"github.com/sieverw/sieverw/cfg"
)

// Sign is a kind of change that a fix often makes. It is a guess from the instructions alone.
type Sign string

// The signs.
const (
	NewBound      Sign = "a new bound"
	NewNullCheck  Sign = "a new null check"
	ChangedBound  Sign = "a changed bound"
	ChangedSize   Sign = "a changed size"
	NewCheck      Sign = "a new check"
	ChangedTable  Sign = "changed data"
	OtherVariable Sign = "another variable"
)

// The most telling comes first.
var ranking = []Sign{NewBound, NewNullCheck, ChangedBound, ChangedSize, NewCheck, OtherVariable, ChangedTable}

// Rank is higher for a change that looks more like a fix.
func (d Detail) Rank() int {
	if len(d.Signs) == 0 {
		return 0
	}
	return len(ranking) - slices.Index(ranking, d.Signs[0])
}

// Words lists the signs.
func (d Detail) Words() string {
	words := make([]string, len(d.Signs))
	for i, sign := range d.Signs {
		words[i] = string(sign)
	}
	return strings.Join(words, ", ")
}

// stretch is the blocks of a function that its partner lacks.
type stretch struct {
	*build
	f      cfg.FuncID
	blocks []cfg.BlockID
}

// census counts what a function tests.
type census struct {
	bounds, nullChecks, checks int
	limits                     uint64 // the sum of the prints of its bounds
	frame                      int64  // the room that it takes on the stack
}

var (
	// These match the names of instructions.
	conditional = regexp.MustCompile(`^(J|CMOV|SET)(A|AE|B|BE|G|GE|L|LE|S|NS|O|NO|E|NE)$`)
	takesSize   = regexp.MustCompile(`alloc|^_Zn[wa]m|mem(cpy|move|set)|strn|strl[cp]|snprintf|^(__)?(f?read|recv|fgets)`)
)

func signsOf(old, current stretch) (signs []Sign) {
	was, is := old.census(), current.census()
	isSameFlow := is.checks == was.checks
	holds := map[Sign]bool{
		NewBound:     is.bounds > was.bounds,
		NewNullCheck: is.nullChecks > was.nullChecks,
		ChangedBound: is.bounds == was.bounds && is.limits != was.limits,
		ChangedSize:  isSameFlow && (is.frame != was.frame || old.passesSize() && current.passesSize()),
		NewCheck:     is.checks-is.bounds-is.nullChecks > was.checks-was.bounds-was.nullChecks,
	}
	return slices.DeleteFunc(slices.Clone(ranking), func(s Sign) bool { return !holds[s] })
}

func (s stretch) census() (c census) {
	var test x86asm.Inst
	for _, id := range s.blocksOf(s.f) {
		for _, in := range s.Instructions(id, nil) {
			decoded, _ := x86asm.Decode(in.Code, 64) // one that is not known is no test
			if _, kills := in.FlagEffects(); kills != 0 {
				test = decoded
			}
			if decoded.Op == x86asm.SUB && decoded.Args[0] == x86asm.RSP {
				c.frame += in.Imm
			}
			if name := conditional.FindStringSubmatch(decoded.Op.String()); name != nil {
				c.add(name[2], test)
			}
		}
	}
	return c
}

// opposites has one of each two conditions that are the same but for the way that a branch goes.
var opposites = map[string]string{"AE": "B", "A": "BE", "GE": "L", "G": "LE", "NS": "S", "NO": "O", "NE": "E"}

func (c *census) add(condition string, test x86asm.Inst) {
	if opposite, ok := opposites[condition]; ok {
		condition = opposite
	}
	limit, hasLimit := test.Args[1].(x86asm.Imm)
	isOfZero := test.Op == x86asm.TEST && test.Args[0] == test.Args[1] || test.Op == x86asm.CMP && hasLimit && limit == 0
	c.checks++
	if condition != "E" {
		c.bounds++
		c.limits += mix(printText(condition), uint64(limit))
	} else if isOfZero && test.DataSize == 64 {
		c.nullChecks++
	}
}

func (s stretch) passesSize() bool {
	return slices.ContainsFunc(s.blocks, func(id cfg.BlockID) bool {
		called, _ := calleeAfter(s.Module, id)
		return takesSize.MatchString(called.name)
	})
}
