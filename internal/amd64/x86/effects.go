package x86

// Flags is a set of status flags. Carry stands apart because inc keeps it.
type Flags uint8

// The sets.
const (
	Carry Flags = 1 << iota
	Others
	AllFlags = Carry | Others
)

func (c Cond) reads() Flags {
	switch c &^ 1 {
	case 2:
		return Carry
	case BelowEqual:
		return AllFlags
	}
	return Others
}

// FlagEffects returns every flag that the instruction may read, and only
// those that it is sure to overwrite or leave undefined.
func (in *Inst) FlagEffects() (reads, kills Flags) {
	switch {
	case in.Map == 0:
		return in.oneByteFlags()
	case in.Map == 1 && (in.Op == 0x2e || in.Op == 0x2f), in.Map == 2 && in.Op == 0x17: // comis, ptest
		return 0, AllFlags
	case in.Enc != Legacy:
		return 0, 0
	case in.Map == 2 && in.Op == 0xf6: // adcx, adox
		return AllFlags, 0
	case in.Map != 1:
		return 0, 0
	}
	switch in.Op & 0xf0 {
	case 0x40, 0x80, 0x90:
		return in.Cond().reads(), 0
	}
	switch in.Op {
	case 0xaf, 0xb0, 0xb1, 0xb8, 0xbc, 0xbd, 0xc0, 0xc1:
		return 0, AllFlags
	case 0xa3, 0xab, 0xb3, 0xbb, 0xba:
		return 0, Carry
	}
	return 0, 0
}

func (in *Inst) oneByteFlags() (reads, kills Flags) {
	arithmetic := func(kind byte) (Flags, Flags) {
		if kind == 2 || kind == 3 { // adc, sbb
			return Carry, AllFlags
		}
		return 0, AllFlags
	}
	switch {
	case in.Op < 0x40:
		return arithmetic(in.Op >> 3)
	case in.Op&0xf0 == 0x70:
		return in.Cond().reads(), 0
	}
	switch in.Op {
	case 0x80, 0x81, 0x83:
		return arithmetic(in.Ext())
	case 0x69, 0x6b, 0x84, 0x85, 0xa8, 0xa9, 0x9d:
		return 0, AllFlags
	case 0x9c, 0x9f, 0xe0, 0xe1:
		return AllFlags, 0
	case 0xda, 0xdb: // fcmov
		if !in.HasMem() && in.Ext() < 4 {
			return AllFlags, 0
		}
	case 0xc0, 0xc1, 0xd0, 0xd1, 0xd2, 0xd3:
		if in.Ext() == 2 || in.Ext() == 3 {
			return Carry, 0
		}
		if in.Ext() >= 4 && (in.Op&0xfe == 0xd0 || in.Imm&31 != 0) {
			return 0, AllFlags
		}
	case 0xf5:
		return Carry, 0
	case 0xf8, 0xf9:
		return 0, Carry
	case 0xf6, 0xf7:
		if in.Ext() != 2 {
			return 0, AllFlags
		}
	case 0xfe, 0xff:
		if in.Ext() < 2 {
			return 0, Others
		}
	}
	return 0, 0
}

// RegSet is a set of general registers.
type RegSet uint16

// Has reports whether r is in the set.
func (s RegSet) Has(r Reg) bool { return s&setOf(r) != 0 }

func setOf(r Reg) RegSet {
	if r == NoReg {
		return 0
	}
	return RegSet(1) << r
}

// Writes returns the general registers that the instruction itself changes,
// leaving out the stack pointer's implicit moves and whatever a callee does.
// It guides pattern searches; no probe relies on it.
func (in *Inst) Writes() RegSet {
	reg, rm := setOf(in.Reg()), setOf(in.RM())
	switch in.Map {
	case 0:
		return in.oneByteWrites(reg, rm)
	case 1:
		return in.twoByteWrites(reg, rm)
	case 2:
		if in.Op >= 0xf0 && in.Enc == VEX && (in.Op == 0xf3 || in.Op == 0xf6) {
			return reg | setOf(Reg(in.VVVV))
		}
		if in.Op >= 0xf0 {
			return reg
		}
	case 3:
		if in.Op&0xfc == 0x14 {
			return rm
		}
		if in.Op == 0xf0 {
			return reg
		}
	}
	return 0
}

func (in *Inst) oneByteWrites(reg, rm RegSet) RegSet {
	switch op := in.Op; {
	case op < 0x38:
		return [8]RegSet{rm, rm, reg, reg, 1, 1}[op&7]
	case op&0xf8 == 0x58, op&0xf0 == 0xb0:
		return setOf(in.OpReg())
	case op&0xf8 == 0x90 && in.OpReg() != RAX:
		return setOf(in.OpReg()) | setOf(RAX)
	case op >= 0xa4 && op <= 0xaf && op&0xfe != 0xa8:
		return setOf(RSI) | setOf(RDI) | setOf(RCX)
	}
	switch in.Op {
	case 0x63, 0x69, 0x6b, 0x8a, 0x8b, 0x8d:
		return reg
	case 0x88, 0x89, 0x8f, 0xc0, 0xc1, 0xc6, 0xc7, 0xd0, 0xd1, 0xd2, 0xd3, 0xfe:
		return rm
	case 0x86, 0x87:
		return reg | rm
	case 0x80, 0x81, 0x83:
		if in.Ext() != 7 {
			return rm
		}
	case 0x98:
		return setOf(RAX)
	case 0x99:
		return setOf(RDX)
	case 0xf6, 0xf7:
		both := setOf(RAX) | setOf(RDX)
		return [8]RegSet{0, 0, rm, rm, both, both, both, both}[in.Ext()]
	case 0xff:
		if in.Ext() < 2 {
			return rm
		}
	}
	return 0
}

func (in *Inst) twoByteWrites(reg, rm RegSet) RegSet {
	switch in.Op {
	case 0x2c, 0x2d, 0x50, 0xc5, 0xd7:
		return reg
	case 0x7e:
		if in.Prefix&Rep == 0 {
			return rm
		}
	}
	if in.Enc != Legacy {
		return 0
	}
	switch op := in.Op; {
	case op&0xf0 == 0x40, op == 0xaf, op&0xf6 == 0xb6, op == 0xb8, op&0xfe == 0xbc:
		return reg
	case op&0xf0 == 0x90, op&0xf6 == 0xa4, op == 0xab, op == 0xb3, op == 0xbb, op == 0xba && in.Ext() > 4:
		return rm
	case op&0xf8 == 0xc8:
		return setOf(in.OpReg())
	case op&0xfe == 0xc0:
		return reg | rm
	case op == 0x05, op == 0x31, op == 0xa2, op&0xfe == 0xb0:
		return setOf(RAX)
	}
	return 0
}
