package eh

import (
	"bytes"
	"debug/elf"
	"fmt"
	"slices"

	"github.com/sieverw/sieverw/internal/binary/image"
)

// CIE holds what a group of FDEs shares.
type CIE struct {
	Signal bool // the frames belong to signal handlers

	codeAlign, returnColumn uint64
	dataAlign               int64
	addrEnc, lsdaEnc        byte
	personality             uint64
	personalityEnc          byte
	augmented               bool
	program                 []byte
}

// FDE says how to unwind one range of code.
type FDE struct {
	image.Range
	Addr uint64 // of the entry itself
	CIE  *CIE
	LSDA uint64 // 0 if there is none

	program []byte
}

// Frames returns a file's FDEs in the order of the table, in which a compiler
// puts a function's cold part right after the function.
func Frames(im *image.Image) ([]FDE, error) {
	p := frameParser{im: im, cies: map[uint64]*CIE{}}
	total := 0
	for _, addr := range p.entries() {
		fde, ok := p.fde(addr)
		total += len(fde.program)
		if !ok || total > len(im.Data) { // only entries that overlap can hold more than the file
			return nil, fmt.Errorf("has a damaged .eh_frame entry at %#x; check that it runs, and copy it again", addr)
		}
		if fde.End > fde.Start && im.Executable(fde.Start) {
			p.fdes = append(p.fdes, fde)
		}
	}
	return p.fdes, nil
}

// maxCIE bounds what is read again for each FDE that shares it. Compilers write about 30 bytes.
const maxCIE = 1024

type frameParser struct {
	im   *image.Image
	cies map[uint64]*CIE
	fdes []FDE
}

// entries lists the FDEs from the index, which is what unwinders use, or else by walking the table.
func (p *frameParser) entries() []uint64 {
	var table reader
	if s := p.im.Section(".eh_frame"); s != nil {
		table = reader{im: p.im, data: p.im.Bytes(s.Addr, s.Size), addr: s.Addr}
	}
	var addrs []uint64
	if index := p.im.Prog(elf.PT_GNU_EH_FRAME); index != nil && index.Filesz > 0 {
		r := readerAt(p.im, index.Vaddr+1)
		tableEnc := r.u8()
		countEnc := r.u8()
		entryEnc := r.u8()
		start := r.pointer(tableEnc)
		if countEnc != encOmit && entryEnc == encDataRel|encS32 {
			for n := r.number(countEnc); n > 0 && len(r.data) >= 8; n-- {
				r.take(4)
				addrs = append(addrs, index.Vaddr+r.number(encS32))
			}
			slices.Sort(addrs)
			return slices.Compact(addrs)
		}
		if table.data == nil {
			table = readerAt(p.im, start)
		}
	} else if len(p.im.Sections) == 0 {
		table = p.search()
	}
	for len(table.data) >= 8 {
		addr := table.addr
		entry := table.part(table.fixed(4))
		if len(entry.data) == 0 && !entry.bad {
			break
		}
		if entry.bad || entry.fixed(4) != 0 {
			addrs = append(addrs, addr)
		}
	}
	return addrs
}

// search finds the table of a static program that has neither an index nor section headers, by its first CIE.
func (p *frameParser) search() reader {
	first := []byte("\x14\x00\x00\x00\x00\x00\x00\x00\x01zR\x00\x01\x78\x10\x01\x1b")
	for _, load := range p.im.Loads() {
		if at := bytes.Index(p.im.At(load.Vaddr), first); at >= 0 {
			return readerAt(p.im, load.Vaddr+uint64(at))
		}
	}
	return reader{}
}

func (p *frameParser) fde(addr uint64) (FDE, bool) {
	whole := readerAt(p.im, addr)
	r := whole.part(whole.fixed(4))
	cie := p.cie(addr + 4 - uint64(int32(r.fixed(4))))
	if r.bad || cie == nil {
		return FDE{}, false
	}
	fde := FDE{Addr: addr, CIE: cie}
	fde.Start = r.pointer(cie.addrEnc)
	fde.End = fde.Start + r.number(cie.addrEnc)
	if cie.augmented {
		if extra := r.part(r.uleb()); cie.lsdaEnc != encOmit {
			fde.LSDA = extra.pointer(cie.lsdaEnc)
			r.bad = r.bad || extra.bad
		}
	}
	fde.program = r.data
	return fde, !r.bad
}

func (p *frameParser) cie(addr uint64) *CIE {
	if cie, ok := p.cies[addr]; ok {
		return cie
	}
	whole := readerAt(p.im, addr)
	r := whole.part(whole.fixed(4))
	if len(r.data) > maxCIE {
		return nil
	}
	id := r.fixed(4)
	version := r.u8()
	augmentation := r.take(uint64(bytes.IndexByte(r.data, 0) + 1))
	if id != 0 || version != 1 && version != 3 || len(augmentation) == 0 {
		return nil
	}
	cie := &CIE{lsdaEnc: encOmit, personalityEnc: encOmit}
	cie.codeAlign = r.uleb()
	cie.dataAlign = r.sleb()
	cie.returnColumn = r.uleb()
	cie.augmented = augmentation[0] == 'z'
	if cie.augmented {
		extra := r.part(r.uleb())
		for _, letter := range augmentation[1:] {
			switch letter {
			case 'R':
				cie.addrEnc = extra.u8()
			case 'L':
				cie.lsdaEnc = extra.u8()
			case 'P':
				cie.personalityEnc = extra.u8()
				cie.personality = extra.pointer(cie.personalityEnc)
			case 'S':
				cie.Signal = true
			}
		}
		r.bad = r.bad || extra.bad
	}
	cie.program = r.data
	if r.bad {
		return nil
	}
	p.cies[addr] = cie
	return cie
}
