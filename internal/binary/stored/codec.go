package stored

import (
	"encoding/binary"
	"maps"
	"path/filepath"
	"slices"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/abi"
)

// codec writes or reads, so that one description of the format serves both.
type codec struct {
	data         []byte
	version      uint32
	reading, bad bool
	spareBlocks  []cfg.BlockID
}

type integer interface {
	~int32 | ~uint8 | ~uint32 | ~uint64 | ~int
}

// near codes a number as its difference from one that is already known.
func near[T integer](c *codec, value *T, base T) {
	if !c.reading {
		c.data = binary.AppendVarint(c.data, int64(*value)-int64(base))
		return
	}
	if len(c.data) > 0 && c.data[0] < 0x80 { // most take one byte
		zigzag := int64(c.data[0])
		*value = T(int64(base) + (zigzag>>1 ^ -(zigzag & 1)))
		c.data = c.data[1:]
		return
	}
	difference, n := binary.Varint(c.data)
	if n <= 0 {
		c.bad = true
		c.data = nil
		n = 0
	}
	*value = T(int64(base) + difference)
	c.data = c.data[n:]
}

func number[T integer](c *codec, value *T) { near(c, value, 0) }

func (c *codec) flag(value *bool) {
	n := 0
	if *value {
		n = 1
	}
	number(c, &n)
	*value = n != 0
}

// count codes a length. Every element takes a byte, which bounds what a damaged file can make us allocate.
func (c *codec) count(n int) int {
	number(c, &n)
	if c.reading && (n < 0 || n > len(c.data)) {
		c.bad, c.data = true, nil
		return 0
	}
	return n
}

func (c *codec) bytes(b *[]byte) {
	if n := c.count(len(*b)); c.reading {
		*b = slices.Clone(c.data[:n])
		c.data = c.data[n:]
	} else {
		c.data = append(c.data, *b...)
	}
}

func (c *codec) text(s *string) {
	b := []byte(*s)
	c.bytes(&b)
	*s = string(b)
}

func (c *codec) fixed(value any) {
	b, _ := binary.Append(nil, le, value) // both kinds of value have a fixed size
	c.bytes(&b)
	if _, err := binary.Decode(b, le, value); err != nil {
		c.bad = true
	}
}

// list codes a slice. each is given an element and the one before it, which at first is zero.
func list[T any](c *codec, s *[]T, each func(now, before *T)) {
	if n := c.count(len(*s)); c.reading && n > 0 {
		*s = make([]T, n)
	}
	before := new(T)
	for i := 0; i < len(*s) && !c.bad; i++ {
		each(&(*s)[i], before)
		before = &(*s)[i]
	}
}

// successors codes a list of blocks near one. The lists are cut from large arrays, as there may be millions.
func (c *codec) successors(blocks *[]cfg.BlockID, base cfg.BlockID) {
	const arraySize = 1 << 14
	if n := c.count(len(*blocks)); c.reading && n > 0 {
		if n > len(c.spareBlocks) {
			c.spareBlocks = make([]cfg.BlockID, max(n, min(arraySize, len(c.data))))
		}
		*blocks, c.spareBlocks = c.spareBlocks[:n:n], c.spareBlocks[n:]
	}
	for i := range *blocks {
		near(c, &(*blocks)[i], base)
	}
}

func (m *Module) code(c *codec) {
	number(c, &m.Runtime)
	c.fixed(&m.Header)
	c.text(&m.Path)
	c.fixed(&m.Digest)
	number(c, &m.Size)
	number(c, &m.Caches)
	for _, patches := range []*[]Bytes{&m.Undo, &m.LateEntries} {
		list(c, patches, func(b, before *Bytes) {
			near(c, &b.At, before.At)
			c.bytes(&b.Data)
		})
	}
	list(c, &m.Libraries, func(l, _ *Library) {
		c.text(&l.File)
		number(c, &l.ID)
		c.flag(&l.Needed)
	})
	list(c, &m.Left, func(l, _ *Left) {
		number(c, &l.Func)
		c.text(&l.Reason)
	})
	list(c, &m.Copies, func(offset, before *uint32) { near(c, offset, *before) })
	list(c, &m.Counters, func(k, before *Counter) {
		near(c, &k.To, before.To)
		near(c, &k.From, k.To)
	})
	list(c, &m.Anchors, func(a, before *Anchor) {
		near(c, &a.Copy, before.Copy)
		near(c, &a.Original, before.Original)
	})
	codeGraph(c, &m.Module)
	if c.version >= 2 {
		list(c, &m.Warnings, func(warning, _ *string) { c.text(warning) })
	}
}

func codeGraph(c *codec, m *cfg.Module) {
	c.text(&m.Name)
	list(c, &m.Funcs, func(f, before *cfg.Function) {
		c.text(&f.Name)
		near(c, &f.Addr, before.Addr)
		number(c, &f.Size)
		f.Entry = before.End
		near(c, &f.End, f.Entry)
		c.flag(&f.Taken)
	})
	id := cfg.BlockID(0)
	list(c, &m.Blocks, func(b, before *cfg.Block) {
		near(c, &b.Addr, before.Addr+cfg.Addr(before.Size))
		number(c, &b.Size)
		near(c, &b.Func, before.Func)
		number(c, &b.Exit)
		number(c, &b.Traits)
		number(c, &b.Callee)
		number(c, &b.Pad)
		c.successors(&b.Succs, id)
		id++
	})
	list(c, &m.Imports, func(i, _ *cfg.Import) {
		c.text(&i.Name)
		number(c, &i.Role)
	})
	names := slices.Sorted(maps.Keys(m.Exports))
	if c.reading {
		m.Exports = map[string]cfg.BlockID{}
	}
	list(c, &names, func(name, _ *string) {
		b := m.Exports[*name]
		c.text(name)
		number(c, &b)
		if c.reading {
			m.Exports[*name] = b
		}
	})
	number(c, &m.Entry)
	number(c, &m.Main)
	for _, blocks := range []*[]cfg.BlockID{&m.Early, &m.Late} {
		list(c, blocks, func(b, _ *cfg.BlockID) { number(c, b) })
	}
	c.flag(&m.Static)
	c.flag(&m.Unordered)
	c.flag(&m.SwitchesStack)
}

// valid reports whether every index and size is in range, so that users need not check.
func (m *Module) valid(fileSize uint64) bool {
	ok := m.Size <= fileSize && len(m.Copies) == len(m.Blocks) && len(m.Libraries) < abi.MaxModules
	ok = ok && m.validLayout() && m.validGraph()
	for _, undo := range m.Undo {
		ok = ok && undo.At <= m.Size && uint64(len(undo.Data)) <= m.Size-undo.At
	}
	for _, late := range m.LateEntries {
		ok = ok && len(late.Data) <= len(abi.Patch{}.Bytes) && late.At < m.Header.Copy
	}
	for _, k := range m.Counters {
		ok = ok && m.isBlock(k.To) && (k.From == cfg.NoBlock || m.isBlock(k.From))
	}
	for _, l := range m.Libraries {
		ok = ok && filepath.IsLocal(l.File) && l.File == filepath.Base(l.File)
	}
	return ok && !slices.ContainsFunc(m.Left, func(l Left) bool { return uint(l.Func) >= uint(len(m.Funcs)) })
}

func (m *Module) validLayout() bool {
	h := &m.Header
	return slices.IsSorted([]uint64{h.Original, h.State, h.Caches, h.Counters, h.Stubs, h.StateEnd, h.Addr, h.Copy, h.End}) &&
		h.End-h.Original < 1<<32 && h.End < 1<<47 && (h.State|h.Counters|h.Stubs|h.StateEnd)%abi.PageSize == 0 &&
		h.Caches-h.State >= uint64(len(m.Funcs))+16 && h.Stubs-h.Counters >= uint64(len(m.Counters))
}

func (m *Module) isBlock(b cfg.BlockID) bool { return uint(b) < uint(len(m.Blocks)) }

func (m *Module) validGraph() bool {
	notBlock := func(b cfg.BlockID) bool { return !m.isBlock(b) }
	covered := cfg.BlockID(0)
	for i, f := range m.Funcs {
		if f.End <= f.Entry || int(f.End) > len(m.Blocks) {
			return false
		}
		for _, b := range m.Blocks[f.Entry:f.End] {
			if b.Func != cfg.FuncID(i) || b.Exit > cfg.Escape || slices.ContainsFunc(b.Succs, notBlock) ||
				b.Pad != cfg.NoBlock && notBlock(b.Pad) || b.Exit == cfg.Branch && len(b.Succs) != 2 ||
				b.Exit == cfg.Call && notBlock(cfg.BlockID(b.Callee)) ||
				(b.Exit == cfg.CallImport || b.Exit == cfg.JumpImport) && uint(b.Callee) >= uint(len(m.Imports)) {
				return false
			}
		}
		covered = f.End
	}
	optional := slices.DeleteFunc([]cfg.BlockID{m.Entry, m.Main}, func(b cfg.BlockID) bool { return b == cfg.NoBlock })
	return int(covered) == len(m.Blocks) &&
		!slices.ContainsFunc(slices.Concat(optional, m.Early, m.Late, slices.Collect(maps.Values(m.Exports))), notBlock)
}
