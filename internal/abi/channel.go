package abi

// This file is the part of the contract with the runtime that says how an input of several parts gets into the program.

// Limits.
const (
	MaxInputParts = 16     // arguments, variables and files together
	MaxMessages   = 256    // of a session
	MaxDatagram   = 65507  // bytes, as in UDP
	MaxWord       = 100000 // bytes of an argument or a variable; Linux takes a little more
	MaxVariable   = 255    // bytes of a variable's name
	MaxSocketPath = 107
	MaxAnswer     = 256 // bytes of one answer about the network's interfaces
)

// The kinds of socket on which an input arrives.
const (
	SocketNone = 0
	SocketTCP  = 1
	SocketUDP  = 2
	SocketUnix = 3
)

// In an emulated network the peer has one port, and a socket that asks for none gets another.
const (
	PeerPort  = 49152
	SparePort = 40000
)

// Word is an argument or a variable that is a part of the input.
type Word struct {
	Argument uint32 // its index, or 0 for a variable
	Name     [MaxVariable + 1]uint8
}

// Answer is some messages of netlink, without their sequence numbers.
type Answer struct {
	Size  uint32
	Bytes [MaxAnswer]uint8
}

// Channel is the part of Setup that says where the parts of an input go: to the words, to further files, and to the input file.
// With one part, an input is plain bytes. With more, or with a socket, it is a sequence.
type Channel struct {
	WordCount, FileCount uint32
	HasMain              uint32 // the input file is a part; if not, it stays empty
	Words                [MaxInputParts]Word
	Files                [MaxInputParts][MaxPath]uint8

	Socket, Port uint32
	Path         [MaxSocketPath + 1]uint8 // an abstract name starts with an at sign
	// What netlink tells of the one interface, which is the loopback.
	Links, Addresses Answer
}

// Session is the part of Control that concerns a socket's peer.
type Session struct {
	// Prefix is how many messages the next snapshot process takes in before its snapshot.
	Prefix uint32
	// The peer of a forked run is the fuzzer. It counts what it does, and says when the program only waits.
	Moves, IsOver uint32
	IsClient      uint32 // the program has called the peer; the runtime sets this
}

// CallMark is the instruction after each call that the caller library makes: nopl 0x76656973(%rax,%rax).
const CallMark = 0x7665697300841f0f

// HostMark is in the small program that stands for a library with none. The library's hash follows it.
const HostMark = "sieverw-library-host:"
