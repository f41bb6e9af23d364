package trace

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/amd64/x86"
	"github.com/sieverw/sieverw/internal/binary/eh"
	"github.com/sieverw/sieverw/internal/binary/image"
	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/internal/binary/stored"
)

// Frame is a place on the stack, at its address in the original file. All but the first are return addresses.
type Frame struct {
	Module   string   `json:"module"`
	Addr     cfg.Addr `json:"addr"`
	Function string   `json:"function"` // its symbol, or sub_ and its address, or "" if neither is known
}

func (f Frame) String() string {
	if f.Module == "" {
		return f.Addr.String()
	}
	return strings.TrimSpace(fmt.Sprintf("%s+%v %s", f.Module, f.Addr, f.Function))
}

// file is a mapped ELF file.
type file struct {
	name      string
	image     *image.Image
	frames    []eh.FDE
	symbols   map[uint64]string
	rewritten *stored.Module
}

func (t *Tracer) open(path string) *file {
	if f, ok := t.files[path]; ok {
		return f
	} else if t.files == nil {
		t.files = map[string]*file{}
	}
	im, err := image.Open(path)
	if t.files[path] = nil; err != nil {
		return nil
	}
	f := &file{name: cmp.Or(im.Soname, filepath.Base(path)), image: im, symbols: map[uint64]string{}}
	f.frames, _ = eh.Frames(im) // without them the stack is scanned
	slices.SortFunc(f.frames, func(a, b eh.FDE) int { return cmp.Compare(a.Start, b.Start) })
	for _, s := range slices.Concat(im.DynSyms, im.Symbols) {
		if old := f.symbols[s.Addr]; s.Defined && s.Name != "" && (old == "" || len(s.Name) < len(old)) {
			f.symbols[s.Addr] = s.Name
		}
	}
	if f.rewritten, err = stored.Decode(im.Data); err == nil {
		f.name = f.rewritten.Name
	}
	t.files[path] = f
	return f
}

func (f *file) fde(addr uint64) *eh.FDE {
	if i := sort.Search(len(f.frames), func(i int) bool { return f.frames[i].Start > addr }) - 1; i >= 0 && f.frames[i].Contains(addr) {
		return &f.frames[i]
	}
	return nil
}

// Describe makes a frame of a link-time address in the file at path. back is 1 for a return address.
func (t *Tracer) Describe(path string, addr, back uint64) Frame {
	f := t.open(path)
	if f == nil {
		return Frame{Module: filepath.Base(path), Addr: cfg.Addr(addr)}
	}
	return f.describe(addr, back)
}

func (f *file) describe(addr, back uint64) Frame {
	if f.rewritten != nil {
		addr = f.rewritten.OriginalAddr(addr)
	}
	frame := Frame{Module: f.name, Addr: cfg.Addr(addr)}
	if fde := f.fde(addr - back); fde != nil {
		frame.Function = cmp.Or(program.Demangled(f.symbols[fde.Start]), fmt.Sprintf("sub_%x", fde.Start))
	}
	return frame
}

type mapping struct {
	image.Range
	offset uint64
	path   string
}

func executableMappings(id int) []mapping {
	data, _ := os.ReadFile(fmt.Sprintf("/proc/%d/maps", id)) // with no /proc, frames are plain addresses
	var mappings []mapping
	for line := range strings.Lines(string(data)) {
		var m mapping
		var permissions string
		if _, err := fmt.Sscanf(line, "%x-%x %s %x", &m.Start, &m.End, &permissions, &m.offset); err == nil && strings.Contains(permissions, "x") {
			if at := strings.IndexByte(line, '/'); at >= 0 {
				m.path = strings.TrimSuffix(line[at:], "\n")
				mappings = append(mappings, m)
			}
		}
	}
	return mappings
}

type unwinder struct {
	*Tracer
	id        int
	mappings  []mapping
	registers [eh.Columns]uint64
}

// locate returns the file that holds a running address, and its link-time address.
func (u *unwinder) locate(pc uint64) (*file, uint64) {
	for _, m := range u.mappings {
		if !m.Contains(pc) || u.open(m.path) == nil {
			continue
		}
		f, offset := u.open(m.path), m.offset+pc-m.Start
		for _, load := range f.image.Loads() {
			if offset-load.Off < load.Filesz {
				return f, load.Vaddr + offset - load.Off
			}
		}
	}
	return nil, 0
}

func peek(id int, addr uint64) (uint64, bool) {
	var word [8]byte
	n, err := unix.ProcessVMReadv(id, []unix.Iovec{{Base: &word[0], Len: 8}}, []unix.RemoteIovec{{Base: uintptr(addr), Len: 8}}, 0)
	if err == unix.ENOSYS || err == unix.EPERM {
		n, _ = unix.PtracePeekData(id, uintptr(addr), word[:])
	}
	return binary.LittleEndian.Uint64(word[:]), n == len(word)
}

func readable(id int, addr uint64) bool {
	_, ok := peek(id, addr)
	return ok
}

const maxFrames = 64

func (t *Tracer) unwind(id int, r *unix.PtraceRegs) []Frame {
	u := unwinder{t, id, executableMappings(id), [...]uint64{r.Rax, r.Rdx, r.Rcx, r.Rbx, r.Rsi, r.Rdi, r.Rbp, r.Rsp, r.R8, r.R9, r.R10, r.R11, r.R12, r.R13, r.R14, r.R15, r.Rip}}
	var stack []Frame
	for back := uint64(0); len(stack) < maxFrames; {
		pc := u.registers[eh.ColumnReturn]
		f, addr := u.locate(pc)
		var fde *eh.FDE
		if f == nil {
			stack = append(stack, Frame{Addr: cfg.Addr(pc)})
		} else {
			stack, fde = append(stack, f.describe(addr, back)), f.fde(addr-back)
		}
		if fde == nil && !u.scan() || fde != nil && !u.step(fde.Row(addr-back)) {
			break
		}
		if back = 1; fde != nil && fde.CIE.Signal {
			back = 0
		}
	}
	return stack
}

// step moves to the caller by the rules of one row.
func (u *unwinder) step(row eh.Row) bool {
	cfa := u.registers[uint64(row.CFARegister)%eh.Columns] + uint64(row.CFAOffset)
	if row.CFAExpr != nil {
		var ok bool
		if cfa, ok = u.evaluate(row.CFAExpr); !ok {
			return u.scan()
		}
	}
	caller := u.registers
	caller[eh.ColumnSP] = cfa
	for column, rule := range row.Rules {
		switch rule.Kind {
		case eh.AtOffset:
			caller[column], _ = peek(u.id, cfa+uint64(rule.Offset))
		case eh.AtExpr:
			addr, _ := u.evaluate(rule.Expr)
			caller[column], _ = peek(u.id, addr)
		case eh.InRegister:
			caller[column] = u.registers[uint64(rule.Offset)%eh.Columns]
		case eh.Undefined:
			caller[column] = 0
		}
	}
	moved := caller != u.registers
	u.registers = caller
	return moved && caller[eh.ColumnReturn] != 0
}

// evaluate knows the expressions of signal frames and realigned stacks: a register plus an offset, perhaps loaded from.
func (u *unwinder) evaluate(expr []byte) (uint64, bool) {
	register, offset, loads, ok := eh.SimpleExpression(expr)
	value := u.registers[register] + uint64(offset)
	if ok && loads {
		return peek(u.id, value)
	}
	return value, ok
}

// scan moves to the next word on the stack that points just past a call, where there is no unwind data.
func (u *unwinder) scan() bool {
	const words = 4096
	for sp, n := u.registers[eh.ColumnSP], 0; n < words; sp, n = sp+8, n+1 {
		word, _ := peek(u.id, sp)
		if f, addr := u.locate(word); f != nil && f.followsCall(addr) {
			u.registers[eh.ColumnSP], u.registers[eh.ColumnReturn] = sp+8, word
			return true
		}
	}
	return false
}

func (f *file) followsCall(addr uint64) bool {
	var in x86.Inst
	for size := uint64(2); size <= 7; size++ {
		if in.Decode(f.image.Bytes(addr-size, size)) && uint64(in.Len) == size && (in.Flow() == x86.Call || in.Flow() == x86.CallIndirect) {
			return true
		}
	}
	return false
}
