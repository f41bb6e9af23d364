package abi

// This file is the contract between a rewritten file and the runtime. Users store it, in their rewritten files.

// FileVersion changes with anything in this file. Every version from OldestFileVersion on still runs.
// A file of version 1 carries a whole runtime where later ones carry a stub; package boot leads it to today's.
const (
	FileVersion       = 2
	OldestFileVersion = 1
)

// What a rewritten file knows of the process that it runs in.
const (
	PageSize    = 4096
	SharedAddr  = 0x1eee00000000 // the Door, and all that follows it
	ShadowAddr  = 0x1ef100000000 // one byte for each address, modulo 4 GiB; gs points here
	ShadowSize  = 0x100000000
	HeapAddr    = 0x1ef358000000 // its low bits avoid those that programs, libraries and stacks usually have
	HeapSize    = 0x90000000
	SharedFD    = 3          // the descriptor on which the fuzzer passes shared memory
	HeaderTag   = 0x60005eee // the dynamic tag that leads to a module's Header
	HeaderRoom  = 256        // the stub's code starts this far behind the Header
	SyscallMark = 0x53       // ends the nop before each system call in a copy
	RedZone     = 128
	DoorMagic   = 0x6c72746365766973
	RecentBits  = 10 // a stub remembers 2^RecentBits ways in which functions were entered
)

// CallerWays sizes a table of the calls through pointers that were logged, which only a module's own probes and stub use.
// It ends at Header.Caches. The low half of a return address lies at the index address%CallerWays - CallerWays - function
// from there, so the functions' ranges overlap, and yet a value and its index name one function.
const CallerWays = 4096

// Door starts shared memory, and tells a stub how to get to the runtime.
type Door struct {
	Magic  uint64
	Unused [2]uint64
	Attach uint64 // the runtime's function that takes in a library loaded later, once it is ready to
	// The runtime, ready to run at ImageAddr, lies at the offset Image of the shared file. Start is its entry point.
	Image, ImageAddr, ImageSize, Start uint64
}

// The moments at which a stub calls Door.Start.
const (
	MomentEarly = 0 // before the libraries' constructors; left out where the entry point comes before them
	MomentEntry = 1 // at the program's entry point
)

// Recent is an entry into a function that needs no logging, for as long as the word on the stack at Word keeps its Value.
type Recent struct{ Key, Word, Value, Unused uint64 }

// Callback is the stub's copy of a function's last Recent, where the function's own probe finds it.
type Callback struct{ Caller, Function, Word, Value uint64 }

// MaxCallbacks is how many of those a stub has. Functions share them by their number.
const MaxCallbacks = 256

// Stub holds the variables of a module's stub. They lie Header.Variables below the Header.
type Stub struct {
	Hook      uint64 // the runtime's function for probes; 0 before the first probe, and 1 when there is no campaign
	Start     uint64 // Door.Start, once the runtime is loaded
	Unused    [6]uint64
	Recents   [1 << RecentBits]Recent
	Callbacks [MaxCallbacks]Callback
}

// Header starts the stub in each rewritten module. Addresses are link-time addresses.
type Header struct {
	// Offsets of the stub's entry points from the header, and the size of its variables, which lie just below it.
	// Early is 0 in version 1.
	Start, Hook1, Hook3, EnterHook, HeapHook, Dlopen, Variables, Early uint32

	ID                  uint64
	Addr                uint64 // of this header
	Entry               uint64 // the copy of the program's entry point
	Dynamic             uint64 // 0 in a static program
	Names               uint64 // the file names of rewritten libraries, each ended by a zero, then an empty one
	Original, Copy, End uint64 // where the file starts, where its copied code does, and where that ends
	// The state is shared memory in a campaign: State, the bitmap, the caches, then pages of counters and of stubs.
	State, Caches, Counters, Stubs, StateEnd uint64
	HeapChecks                               uint64
}

// State starts a module's state. The activation bitmap follows: a byte per function, holding the Arm bits that trip it.
type State struct {
	Length uint64 // function entries in this run
	Armed  uint32
	Idle   uint32 // there is no campaign, so nothing is logged
}

// The sets of tripwires.
const (
	ArmObserved = 1
	ArmSound    = 2
	ArmQuiet    = 8 // the blocks from which a thread will neither reach a target nor wake another
)

// What else the Arm bits say of a run.
const (
	ArmAlways     = 4  // reaching a target does not disarm it
	ArmConcurrent = 16 // a thread or a handler may reach a target, so a tripwire speaks only for the thread that hits it
	ArmHandled    = 32 // it may not trip while it has a signal handler that can still be run
)

// A probe calls the runtime with a tag: one of these, shifted, and an id.
const (
	HookShift    = 28
	HookEnter    = 0 // function: it was entered through its original address
	HookTripwire = 1 // function: its byte in the bitmap is set
	HookJump     = 2 // block; a is the destination
	HookFrontier = 3 // Arm bits; a is a counter to count, or -1; b is the block's node
	HookTarget   = 4 // target, and b more after it; unless a is 0, the run must have set that counter
	HookDisarm   = 5
	HookCompare  = 6  // site<<4 | size; a and b are the operands
	HookStrings  = 7  // site; a and b point to the operands
	HookValue    = 8  // as HookCompare, but it makes coverage of them
	HookThread   = 9  // block; a leads to a new thread's routine, and b says how
	HookHandler  = 10 // the same, for a function that is being installed
	HookWait     = 11 // index of Control.Waits; the thread is about to wait for another
)

// LoadsShift splits the b of a HookThread. The top says how many pointers lie between a and the function,
// and the bottom is the offset at which the last one is found.
const LoadsShift = 8

// What a heap probe says of an access.
const (
	AccessRead   = 0
	AccessWrite  = 1
	AccessVector = 2 // a vector load, which hand-written code lets run past the end when it is aligned
)
