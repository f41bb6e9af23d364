package tokens

import (
	"cmp"
	"slices"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/binary/program"
)

// An interpreter's library is a table of names and functions. A script says table.concat, and only the function that registers
// the table is listed under "table".

// maxMembers is the most slots that are taken for one library's.
const maxMembers = 128

// qualifiedNames joins the names of each function that uses a table to those of the table's functions.
func (t tables) qualifiedNames(p *program.Program, named []source) (sources []source) {
	var mentions []program.Mention
	for _, owner := range named {
		m, entry := p.Locate(owner.node)
		if m != t.module || !isName(owner.token) {
			continue
		}
		mentions = mentions[:0]
		if f := &m.Funcs[m.Blocks[entry].Func]; f.End-f.Entry <= mostOwnerBlocks {
			for id := f.Entry; id < f.End; id++ {
				mentions = m.AppendMentions(mentions, id, m.Instructions(id, nil))
			}
		}
		for _, mention := range mentions {
			for _, member := range t.membersAt(p, mention.Addr) {
				sources = append(sources, source{member.node, owner.token + "." + member.token, name})
			}
		}
	}
	return sources
}

// mostOwnerBlocks is the size of a function that does little but register a table.
const mostOwnerBlocks = 24

func isName(token string) bool { return word.FindString(token) == token }

// membersAt returns the pairs of a name and a function that follow one another from an address on.
func (t tables) membersAt(p *program.Program, addr uint64) (members []source) {
	const pointerSize = 8
	first, found := slices.BinarySearchFunc(t.slots, addr, func(s program.Slot, at uint64) int { return cmp.Compare(s.At, at) })
	for i := first; found && i+1 < min(len(t.slots), first+maxMembers); i += 2 {
		entry := cfg.NoNode
		if len(t.tokens[i]) > 0 && t.slots[i+1].At == addr+uint64(i+1-first)*pointerSize {
			entry, found = p.EntryAt(t.module, t.slots[i+1].Addr)
		}
		if !found || entry == cfg.NoNode {
			break
		}
		members = append(members, source{entry, t.tokens[i][0], name})
	}
	return members
}
