package x86

// Instruction is a decoded instruction with its place and its bytes.
type Instruction struct {
	Inst
	Addr uint64
	Code []byte
}
