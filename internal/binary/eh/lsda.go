package eh

import (
	"fmt"

	"github.com/sieverw/sieverw/internal/binary/image"
)

// CallSite says where an exception thrown in a range of code lands.
type CallSite struct {
	image.Range
	Pad uint64 // 0 if the exception passes through

	action uint64
}

// LSDA is the exception table of one FDE, in the format that C, C++ and Rust share.
type LSDA struct {
	Sites []CallSite

	actions []byte
	typeEnc byte
	types   []uint64 // by filter, from 1
	specs   []byte   // the exception specifications that follow the types
}

// sizeLimit bounds each table of f's LSDA. Nothing states their sizes, and any number of FDEs may share one,
// so the bound follows the code that the tables describe. It is many times what compilers write.
func sizeLimit(f *FDE) uint64 {
	const least, perCodeByte = 4096, 8
	return least + perCodeByte*min(f.Size(), image.MaxSize)
}

// ReadLSDA parses the LSDA of f.
func ReadLSDA(im *image.Image, f *FDE) (*LSDA, error) {
	r := readerAt(im, f.LSDA)
	padBase := f.Start
	if enc := r.u8(); enc != encOmit {
		padBase = r.pointer(enc)
	}
	l := &LSDA{typeEnc: r.u8()}
	typeBase := uint64(0)
	if l.typeEnc != encOmit {
		typeBase = r.uleb()
		typeBase += r.addr
	}
	enc := r.u8()
	sites := r.part(r.uleb())
	limit := sizeLimit(f)
	first := sites.addr
	for len(sites.data) > 0 && !sites.bad {
		var site CallSite
		site.Start = f.Start + sites.number(enc)
		site.End = site.Start + sites.number(enc)
		if pad := sites.number(enc); pad != 0 {
			site.Pad = padBase + pad
		}
		site.action = sites.uleb()
		if site.Start >= f.End {
			break // with split functions, the tables of the other parts follow
		}
		l.Sites = append(l.Sites, site)
		sites.bad = sites.bad || sites.addr-first > limit
	}
	r.keep(limit)
	if sites.bad || !l.readActions(r, typeBase, limit) {
		return nil, fmt.Errorf("its exception table at %#x is damaged", f.LSDA)
	}
	return l, nil
}

// readActions follows each site's chain, because nothing states the size of the tables that it uses.
func (l *LSDA) readActions(table reader, typeBase, limit uint64) bool {
	var size, types uint64
	specs := readerAt(table.im, typeBase)
	specs.keep(limit)
	seen := map[uint64]bool{}
	for _, site := range l.Sites {
		for at := site.action; at != 0 && !seen[at]; {
			seen[at] = true
			r := table
			r.take(at - 1)
			filter := r.sleb()
			link := r.addr - table.addr + 1
			at = 0
			if next := r.sleb(); next != 0 {
				at = link + uint64(next)
			}
			last, ok := uint64(max(filter, 0)), true
			if filter < 0 {
				last, ok = l.readSpec(specs, uint64(-filter-1))
			}
			if r.bad || !ok {
				return false
			}
			size = max(size, r.addr-table.addr)
			types = max(types, last)
		}
	}
	l.actions = table.take(size)
	if l.typeEnc == encOmit {
		return true // Rust gives filters a meaning without types
	}
	if types > limit {
		return false
	}
	for i := uint64(1); i <= types; i++ {
		r := readerAt(table.im, typeBase-i*fixedSize(l.typeEnc))
		l.types = append(l.types, r.pointer(l.typeEnc))
		if r.bad || fixedSize(l.typeEnc) == 0 {
			return false
		}
	}
	return true
}

// maxSpec bounds the list of types in one throw(...).
const maxSpec = 256

// readSpec extends l.specs over one specification and returns the highest type that it names.
func (l *LSDA) readSpec(specs reader, offset uint64) (last uint64, ok bool) {
	if l.typeEnc == encOmit {
		return 0, true
	}
	r := specs
	r.take(offset)
	r.keep(maxSpec)
	for index := r.uleb(); index != 0; index = r.uleb() {
		last = max(last, index)
	}
	if size := r.addr - specs.addr; size > uint64(len(l.specs)) {
		l.specs = specs.data[:size]
	}
	return last, !r.bad
}

// PadFor returns the landing pad of a call that returns to next, or 0.
func (l *LSDA) PadFor(next uint64) uint64 {
	low, high := 0, len(l.Sites)
	for low < high {
		if middle := (low + high) / 2; l.Sites[middle].End < next {
			low = middle + 1
		} else {
			high = middle
		}
	}
	if low < len(l.Sites) && l.Sites[low].Contains(next-1) {
		return l.Sites[low].Pad
	}
	return 0
}
