// Package cfg owns the graph of a program's blocks and the analysis that
// decides which of them can come before a target. It knows nothing of ELF and does no I/O.
package cfg

import "fmt"

// Addr is a link-time address in an original file.
type Addr uint64

// String gives the address as "0x…".
func (a Addr) String() string { return fmt.Sprintf("%#x", uint64(a)) }

// MarshalText makes JSON hold an address as "0x…".
func (a Addr) MarshalText() ([]byte, error) { return []byte(a.String()), nil }

// UnmarshalText reads what MarshalText wrote.
func (a *Addr) UnmarshalText(text []byte) error {
	_, err := fmt.Sscanf(string(text), "0x%x", (*uint64)(a))
	return err
}

// BlockID is an index of Module.Blocks.
type BlockID int32

// FuncID is an index of Module.Funcs.
type FuncID int32

// NoBlock stands where a block is absent.
const NoBlock BlockID = -1

// Exit says how a block ends.
type Exit uint8

// The ways in which a block ends. Stored files hold these numbers.
const (
	Jump         Exit = iota // to its one successor, perhaps by falling through
	Branch                   // successors: taken, not taken
	Switch                   // through a recovered table
	Return                   // to the caller
	Stop                     // ud2, hlt
	Call                     // of the block Callee; its successor, if it returns, is the return site
	CallImport               // of Imports[Callee]
	CallIndirect             // through a pointer
	JumpImport               // a tail call of Imports[Callee]
	JumpIndirect             // a tail call through a pointer
	JumpComputed             // to any block of its function, or a tail call
	Escape                   // into bytes that could not be decoded
)

// IsCall reports whether the block ends with a call instruction.
func (e Exit) IsCall() bool { return e >= Call && e <= CallIndirect }

// Trait is a set of facts about a block.
type Trait uint8

// The traits.
const (
	ReturnsTwice Trait = 1 << iota // it calls setjmp or the like
	Forks                          // it may start a process that runs this program's code
)

// Block is a run of instructions that is entered only at its start. A call ends a block.
type Block struct {
	Addr   Addr
	Succs  []BlockID
	Size   uint32
	Func   FuncID
	Callee int32   // see Exit
	Pad    BlockID // where an exception from its call lands, or NoBlock
	Exit   Exit
	Traits Trait
}

// Function is a true entry and its blocks, those of its cold fragments included.
type Function struct {
	Name       string // empty if no symbol names it
	Addr       Addr
	Size       uint32  // of the part that starts at Addr
	Entry, End BlockID // its blocks are Entry up to, but without, End
	Taken      bool    // a pointer to it may exist
}

// ImportRole says what an imported function does with control.
type ImportRole uint8

// The roles.
const (
	MayCallBack ImportRole = iota
	NoCallBack
	RunsMain        // __libc_start_main
	Exits           // runs the exit handlers
	StartsUnordered // may have a function run by a thread, a signal or a context switch
)

// Import is a function that the loader finds by name. An ifunc has no name.
type Import struct {
	Name string
	Role ImportRole
}

// Module is the graph of one program or library.
type Module struct {
	Name    string
	Funcs   []Function // in order of address
	Blocks  []Block
	Imports []Import
	Exports map[string]BlockID

	Entry, Main   BlockID   // NoBlock in a library, and where main was not found
	Guest         bool      // it is not the first module, but another program, which that one executes
	Early, Late   []BlockID // ifunc resolvers and constructors; destructors
	Static        bool      // its libc is part of it
	Unordered     bool      // it can start threads, take signals or switch contexts
	SwitchesStack bool      // it makes coroutines, whose entries look like callbacks

	// Driver is set in the first module of a program whose runs call some of its functions directly.
	Driver *Driver

	// Bounds narrows the sound view. It must be set in all modules of a graph, or in none.
	Bounds *Bounds
}

// Driver says which functions each run calls, in turn, once the program has started.
type Driver struct {
	Calls []Node // entries
	// StopsMain says that main does not go on after that, and that no tripwire is armed before.
	StopsMain bool
}

// Pool names a set of functions, to which each module may add.
type Pool uint64

// Bounds says what is certain of a module's calls through pointers.
type Bounds struct {
	Sites   map[BlockID][]Pool // a site that is not listed may call any function whose address is taken
	Members map[Pool][]BlockID // entries
	// NoExitHandlers says that the module gives no function to code that could run it at the exit.
	NoExitHandlers bool
}

// Node is a block of any module of a Graph, or one of the graph's own nodes.
type Node int32

// NoNode stands where a node is absent.
const NoNode Node = -1
