// Package x86 finds the length, operands and effects of x86-64 instructions.
//
// It exists because x86asm returns wrong lengths, with no error, for endbr64,
// vzeroupper and adcx, misses RIP-relative VEX operands, and is too slow to
// lift a large file. x86asm is still used for display and operand sizes.
package x86

import "encoding/binary"

// MaxLen is the longest legal instruction.
const MaxLen = 15

// Encoding says which kind of prefix selects the opcode map.
type Encoding uint8

// The encodings.
const (
	Legacy Encoding = iota
	VEX
	EVEX
	XOP
)

// Prefixes is a set of legacy prefixes. VEX-like encodings imply some.
type Prefixes uint8

// The prefixes that change an instruction's meaning in 64-bit mode.
const (
	OpSize Prefixes = 1 << iota
	AddrSize
	Rep
	RepNE
	Lock
	SegFS
	SegGS
)

// Bits of Inst.Rex.
const (
	RexB = 1
	RexX = 2
	RexR = 4
	RexW = 8
)

// Inst is one decoded instruction. Offsets count from its first byte.
type Inst struct {
	Imm      int64 // the first immediate or the branch distance, sign-extended
	Disp     int32
	Len      uint8
	Enc      Encoding
	Map      uint8 // 0: one byte, 1: 0F, 2: 0F38, 3: 0F3A, more for EVEX and XOP
	Op       byte
	Rex      byte // also holds the same bits of a VEX-like prefix
	Prefix   Prefixes
	Unsure   bool // processors refuse it, or disagree on its length; Len is what objdump gives
	HasModRM bool
	ModRM    byte
	SIB      byte
	Vector   uint8 // VEX.L or EVEX.L'L
	VVVV     uint8
	ModOff   uint8
	DispOff  uint8
	DispLen  uint8
	ImmLen   uint8
}

// One letter per opcode says what follows it:
//
//	. nothing     m ModRM         b imm8    w imm16   z imm16/32   v imm16/32/64
//	B ModRM imm8  Z ModRM imm16/32          d rel32   o address    e imm16 imm8
//	t ModRM, and an immediate for test      r ModRM that always names registers
//	p prefix      X escape        ! invalid
const (
	oneByte = "" +
		"mmmmbz!!mmmmbz!X" + "mmmmbz!!mmmmbz!!" + "mmmmbzp!mmmmbzp!" + "mmmmbzp!mmmmbzp!" +
		"pppppppppppppppp" + "................" + "!!XmppppzZbB...." + "bbbbbbbbbbbbbbbb" +
		"BZ!BmmmmmmmmmmmX" + "..........!....." + "oooo....bz......" + "bbbbbbbbvvvvvvvv" +
		"BBw.XXBZe.w..b!." + "mmmm!!!.mmmmmmmm" + "bbbbbbbbdd!b...." + "p.pp..tt......mm"
	twoByte = "" +
		"mmmm!.....!.!m.B" + "mmmmmmmmmmmmmmmm" + "rrrr!!!!mmmmmmmm" + "......!.X!X!!!!!" +
		"mmmmmmmmmmmmmmmm" + "mmmmmmmmmmmmmmmm" + "mmmmmmmmmmmmmmmm" + "BBBBmmm.mm!!mmmm" +
		"dddddddddddddddd" + "mmmmmmmmmmmmmmmm" + "...mBmmm...mBmmm" + "mmmmmmmmmmBmmmmm" +
		"mmBmBBBm........" + "mmmmmmmmmmmmmmmm" + "mmmmmmmmmmmmmmmm" + "mmmmmmmmmmmmmmmm"
)

var prefixBit = [256]Prefixes{0x66: OpSize, 0x67: AddrSize, 0xf3: Rep, 0xf2: RepNE, 0xf0: Lock, 0x64: SegFS, 0x65: SegGS}

// window is long enough that decoding never has to check for its end.
const window = 40

// Decode fills in from the start of code and reports whether that is a whole, valid instruction.
func (in *Inst) Decode(code []byte) bool {
	if len(code) >= window {
		return in.decode((*[window]byte)(code))
	}
	var padded [window]byte
	copy(padded[:], code)
	return in.decode(&padded) && int(in.Len) <= len(code)
}

func (in *Inst) decode(b *[window]byte) bool {
	*in = Inst{}
	at := 0
	for oneByte[b[at]] == 'p' {
		in.Rex = 0 // REX counts only when it comes last
		if b[at]&0xf0 == 0x40 {
			in.Rex = b[at]
		}
		in.Prefix |= prefixBit[b[at]]
		at++
		if at == MaxLen {
			return false
		}
	}
	in.Op = b[at]
	at++
	form := oneByte[in.Op]
	if form == 'X' {
		form, at = in.escape(b, at)
	}
	switch form {
	case '!':
		return false
	case 'm', 'B', 'Z', 't', 'r', 'D':
		at = in.modRM(b, at, form == 'r')
		if !in.validGroup() {
			return false
		}
	}
	in.ImmLen = in.immediateLen(form)
	switch in.ImmLen {
	case 1:
		in.Imm = int64(int8(b[at]))
	case 2, 3:
		in.Imm = int64(int16(binary.LittleEndian.Uint16(b[at:])))
	case 4:
		in.Imm = int64(int32(binary.LittleEndian.Uint32(b[at:])))
	case 8:
		in.Imm = int64(binary.LittleEndian.Uint64(b[at:]))
	}
	at += int(in.ImmLen)
	in.Len = uint8(at)
	return at <= MaxLen
}

// escape reads what follows 0F or a VEX-like prefix, up to the opcode, and returns the opcode's form.
func (in *Inst) escape(b *[window]byte, at int) (byte, int) {
	switch in.Op {
	case 0x0f:
		in.Map, in.Op = 1, b[at]
		switch in.Op {
		case 0x38:
			in.Map, in.Op = 2, b[at+1]
			return 'm', at + 2
		case 0x3a:
			in.Map, in.Op = 3, b[at+1]
			return 'B', at + 2
		}
		return twoByte[in.Op], at + 1
	case 0x8f:
		if b[at]&0x1f < 8 {
			return 'm', at // pop
		}
	}
	in.Unsure = in.Rex != 0 || in.Prefix&(OpSize|Rep|RepNE|Lock) != 0
	var last byte // the payload byte with W, vvvv, L and the implied prefix
	switch in.Op {
	case 0xc5:
		in.Enc = VEX
		in.Map = 1
		in.Rex = ^b[at] >> 5 & RexR
		last = b[at] & 0x7f
		in.Vector = last >> 2 & 1
		at++
	case 0x62:
		in.Enc = EVEX
		in.Map = b[at] & 15
		in.Rex = ^b[at] >> 5
		last = b[at+1]
		in.Vector = b[at+2] >> 5 & 3
		at += 3
	default:
		in.Enc = VEX
		in.Map = b[at] & 31
		in.Rex = ^b[at] >> 5
		last = b[at+1]
		if in.Op == 0x8f {
			in.Enc = XOP
		}
		in.Vector = last >> 2 & 1
		at += 2
	}
	in.Rex |= 0x40 | last>>7<<3
	in.VVVV = ^last >> 3 & 15
	in.Prefix |= [4]Prefixes{0, OpSize, Rep, RepNE}[last&3]
	in.Op = b[at]
	return in.vectorForm(), at + 1
}

func (in *Inst) vectorForm() byte {
	switch {
	case in.Enc == XOP && in.Map <= 10:
		return "BmD"[in.Map-8]
	case in.Map == 1 && in.Op == 0x77 && in.Enc == VEX:
		return '.'
	case in.Map == 3, in.Map == 1 && twoByte[in.Op] == 'B':
		return 'B'
	case in.Map == 1, in.Map == 2, in.Enc == EVEX && (in.Map == 5 || in.Map == 6):
		return 'm'
	}
	return '!'
}

func (in *Inst) modRM(b *[window]byte, at int, registersOnly bool) int {
	in.HasModRM = true
	in.ModOff = uint8(at)
	in.ModRM = b[at]
	at++
	if registersOnly {
		in.ModRM |= 0xc0
	}
	mod, base := in.ModRM>>6, in.ModRM&7
	if mod == 3 {
		return at
	}
	if base == 4 {
		in.SIB = b[at]
		base = in.SIB & 7
		at++
	}
	in.DispOff = uint8(at)
	if mod == 1 {
		in.DispLen, in.Disp = 1, int32(int8(b[at]))
	} else if mod == 2 || base == 5 {
		in.DispLen = 4
		in.Disp = int32(binary.LittleEndian.Uint32(b[at:]))
	}
	return at + int(in.DispLen)
}

func (in *Inst) validGroup() bool {
	if in.Map != 0 {
		return true
	}
	switch in.Op {
	case 0x8d:
		return in.HasMem()
	case 0x8f:
		return in.Ext() == 0
	case 0xc6, 0xc7:
		return in.Ext() == 0 || in.ModRM == 0xf8
	case 0xfe:
		return in.Ext() < 2
	case 0xff:
		return in.Ext() != 7
	}
	return true
}

func (in *Inst) immediateLen(form byte) uint8 {
	full := uint8(4)
	if in.Prefix&OpSize != 0 && in.Rex&RexW == 0 {
		full = 2
	}
	switch form {
	case 'b', 'B':
		return 1
	case 'w':
		return 2
	case 'e':
		return 3
	case 'd':
		in.Unsure = full == 2
		return full
	case 'D':
		return 4
	case 'z', 'Z':
		return full
	case 'v':
		if in.Rex&RexW != 0 {
			return 8
		}
		return full
	case 'o':
		if in.Prefix&AddrSize != 0 {
			return 4
		}
		return 8
	case 't':
		if in.Ext() < 2 && in.Op == 0xf6 {
			return 1
		}
		if in.Ext() < 2 {
			return full
		}
	case 'm':
		if in.Enc == Legacy && in.Map == 1 && in.Op == 0x78 && in.Prefix&(OpSize|RepNE) != 0 {
			return 2 // extrq, insertq
		}
	}
	return 0
}
