package abi

// This file is the contract between the fuzzer and the runtime. Both come from one build, so it has no version.

// Where the runtime keeps its own memory. All from SharedAddr up to the shadow is not the program's.
const (
	PrivateAddr = 0x1eef00000000 // what it reserves as it goes
	RuntimeAddr = 0x1ef000000000 // its code and variables
)

// OwnCall, as the third argument of setpgid, tells the sandbox that the call is the runtime's and not the program's.
const OwnCall = 0x73696576

// A file of version 1 maps SharedFD for its own runtime. It is then led to today's, which has another descriptor.
const (
	Version1FD     = 4
	MomentVersion1 = 2 // as MomentEntry
)

// Limits.
const (
	MaxModules  = 512
	MaxBatch    = 1024
	MaxEdges    = 65536
	MaxPatches  = 262144
	MaxWaits    = 4096
	MaxDetours  = 32768
	MaxCompares = 16384 // of one run
	CompareRoom = 65536 // for those of a batch
	MaxPath     = 4096
	OperandSize = 32
	MaxSlept    = 10000 // milliseconds; a run that sleeps this long is a hang
)

// A program that never exits is idle once it has read its input and only waits. One that wakes now and then is idle
// after so many ticks in the snapshot, or after so long in a real process.
const (
	IdleTicks  = 1024
	IdleMillis = 500
)

// The size that Linux gives a pipe, and the most that any user may ask for.
const (
	PipeSize    = 65536
	MaxPipeSize = 1 << 20
)

// The counters that come before those of the modules.
const (
	MaxTargets    = 4096 // one counter each, from index zero
	ValueCounters = 3072 // for the values compared at targets
	StepCounters  = 1024 // for waypoints, and the blocks before them
	FirstStep     = MaxTargets + ValueCounters
	OwnCounters   = FirstStep + StepCounters // stored campaigns have the counters of edges from 8192 on
)

// ArmLikely is the set of tripwires that rests on a forecast. It has no place in the bitmap: its tripwires are all of HookExit.
const ArmLikely = 64

// ArmForGroup goes with a likely set that is for a few of many targets. One that start-up passes then does not disarm the run.
const ArmForGroup = 128

// HookVariant is a bit of a hook's id.
// A HookTarget with it only counts in a run that has the likely set, and does not disarm that.
// A HookStrings with it logs one argument of a call: a is its value, and b the size of what it points to, or one of those below.
const (
	HookVariant = 1 << 27
	// The argument is a string, or a list of those that ends with a null pointer.
	SizeOfString = 0x7ffffffe
	SizeOfWords  = 0x7fffffff
)

// The kinds of hook that only a campaign makes. They follow those of file.go.
const (
	HookExit   = 12 // as HookFrontier, but it trips only if no call of Control.Detours is on the stack
	HookStep   = 13 // a counter, which it sets if the run has set the counter a, or if a is 0
	HookAccess = 14 // site; a is an address, whose distance from the end of its heap block is coverage
	HookDepth  = 15 // target; the depth of the stack is coverage
)

// Commands, and the processes that take them.
const (
	CommandRun      = 1
	CommandSnapshot = 2
	ServerProcess   = 0
	SnapshotProcess = 1
	PrefixProcess   = 2 // its snapshot lies after the first messages of a session
	Processes       = 3
)

// Options of a batch.
const (
	OptionLearn = 1 // take new coverage out of the virgin map, and trace only the runs that have some
	OptionTrace = 2 // trace every run
	OptionSign  = 4 // give every run its Signature
	// OptionRepeats logs a comparison also with operands that it has had before in the run.
	OptionRepeats = 8
)

// How a run ends.
const (
	StatusExited      = 0 // Code is the exit status
	StatusTripped     = 1
	StatusCrashed     = 2 // Code is the signal
	StatusTimedOut    = 3
	StatusUnsupported = 4 // Code is a Reason; Detail may be a system call, or the error in writing the input
	StatusRunning     = 5
)

// Why a snapshot cannot be exact.
const (
	ReasonSyscall   = 1
	ReasonThread    = 2
	ReasonProcess   = 3
	ReasonHandler   = 4
	ReasonFiles     = 5
	ReasonInput     = 6
	ReasonMemory    = 7
	ReasonLibrary   = 8
	ReasonNoProc    = 9
	ReasonKernel    = 10
	ReasonStream    = 11
	ReasonSharedMap = 12
	ReasonLimit     = 13
	ReasonProc      = 14
	ReasonAgain     = 15 // the runtime has learnt something, and repeats the run itself
)

// Facts about a run.
const (
	FactNewCounts = 1
	FactNewEdge   = 2 // a counter that no run had hit
	FactLogged    = 4 // it logged an indirect edge
	FactReached   = 8
	FactTraced    = 16
	// FactRefusedMemory says that the limit on memory refused it some. Only a run from the snapshot can tell.
	FactRefusedMemory = 32
	FactIdle          = 64   // it did not exit, but only waited; that counts as an exit with status 0
	FactCut           = 128  // it timed out at CutMicros; the executor sets this
	FactOutputCut     = 256  // its output is more than MaxOutput
	FactRead          = 512  // it has read some bytes of its input; only a run from the snapshot can tell
	FactPassed        = 1024 // it has passed a target that only counts
)

// Place is an address in a module: the module's index plus one, then 48 bits of link-time address.
// With a top of zero it is a plain address outside rewritten code.
const PlaceShift = 48

// Run is one input and its result.
type Run struct {
	Offset, Size uint32 // in the input area

	Status, Code, Detail, Facts uint32
	Handled                     uint32 // the last fault signal that the program's own handler took
	TraceStart, TraceSize       uint32 // in the trace area, whose entries are a counter's index << 8 | its bucket
	Slept                       uint32 // milliseconds of sleep that were skipped
	OutputStart, OutputSize     uint32 // in the output area
	CompareStart, CompareCount  uint32 // in Control.Compares
	Length, Cycles              uint64
	Signature                   uint64 // the same for runs with the same hits, in any order
	// Of a crash: where it was, and the innermost calls in rewritten code. Of a trip: the function, or the node.
	Places [4]uint64
}

// Kinds of Edge.
const (
	EdgeCall      = 0 // From is a return address, To a function
	EdgeCallback  = 1 // the same
	EdgeUnordered = 2 // To is a function
	EdgeJump      = 3 // From is a block, To an address
	EdgeThread    = 4 // the same
	EdgeHandler   = 5 // the same
	EdgeFirstCall = 6 // as EdgeCall, but it is a thread's first, made by a C library that was rewritten
)

// Edge is a logged indirect transfer. From and To are places.
type Edge struct {
	Kind     uint64
	From, To uint64
}

// Patch overwrites code until the next list of patches comes.
type Patch struct {
	Place uint64
	Bytes [7]uint8
	Size  uint8
}

// Detour is the copy of a block that ends with a call. Start and End are places.
type Detour struct{ Start, End uint64 }

// Compare holds the operands of one comparison.
type Compare struct {
	Site   uint32
	Size   uint8  // of a number, or 0 for strings
	Length uint8  // for strings, the third argument if it could be their length
	Visit  uint16 // how often the run had been at the site before, up to the most that this holds
	A, B   [OperandSize]uint8
}

// Tally says what a run has done at the site of a comparison.
type Tally struct {
	Run            uint32 // its Control.Current
	Visits, Logged uint16
}

// Slot says where a module's state is.
type Slot struct {
	ID            uint64
	State, Stubs  uint64 // offsets in shared memory
	FirstCounter  uint64
	Hook, Recents uint64 // link-time addresses of these variables of its stub
}

// Setup is what holds for a whole campaign. The runtime works from a copy, which the program cannot reach as easily.
type Setup struct {
	Size uint64 // of shared memory, without the runtime's image
	// Offsets of the areas that follow Control.
	Inputs, Traces, Virgin, Counters, EdgeSet, Outputs uint64
	// Accepted is the virgin map of the runs that exit with status 0. A counter that no such run has hit is all news in it.
	Accepted uint64

	TraceLimit, EdgeSetMask   uint32
	ModuleCount, CounterCount uint32
	UsesStdin, FixedClock     uint32
	ServeEarly                uint32 // fork before the libraries' constructors, not after them
	NoKeys                    uint32 // do without protection keys, as on a processor that has none
	PipedStdin, Unused        uint32
	OutputSize                uint32 // of its area; 0 unless what runs print and write is kept
	WritableCount             uint32

	Streams  [2]Inode           // the files that then keep standard output and standard error
	Writable [MaxWritable]Inode // where Landlock lets the program write

	InputPath, Folder, Temporary [MaxPath]uint8
	Modules                      [MaxModules]Slot
	Launch                       Launch
	Channel                      Channel
}

// Control starts shared memory.
type Control struct {
	Door  Door
	Setup Setup

	Doorbell [Processes]uint32
	Replies  uint32
	Command  uint32
	// The id of each snapshot process, from its start, and from its snapshot until its death.
	StartingIDs, SnapshotIDs [Processes]uint32
	Session                  Session
	Padding                  uint32

	Count, Done, Options, Arm uint32
	TimeoutMillis             uint32
	Current                   uint32 // counts the runs that have begun
	PatchVersion, PatchCount  uint32
	EdgeCount, CompareCount   uint32
	TraceUsed                 uint32
	RecordsPerSite            uint32 // in one run's log of comparisons
	// If StartLimitMillis is set, a forked run has that long to touch its input, and its timeout counts from then.
	// The server sets StartMillis to how long it took. The snapshot process sets it to what the run's clock shows.
	StartLimitMillis, StartMillis uint32
	ConstructorsMadeThreads       uint32
	// SleptMillis is how long the snapshot let the same input wait. A forked run is not idle before it has had that long.
	SleptMillis uint32
	// CutMicros, if it is set, takes the place of TimeoutMillis, and a batch goes on after a run that timed out.
	CutMicros uint32
	// If EnoughTargets is set, a forked run is idle as soon as it has reached so many targets and waits.
	EnoughTargets uint32
	OutputUsed    uint32
	// HasLeftovers says that the fork server has left the last run's files, and so has ended its batch.
	HasLeftovers uint32

	Seen                       Sightings
	Loaded                     [MaxModules]uint8 // set by the runtime
	Waits                      [MaxWaits]uint8   // by the id of a HookWait: the Arm bits under which its block trips
	DetourCount, DetourVersion uint32
	Detours                    [MaxDetours]Detour // in order
	Runs                       [MaxBatch]Run
	Tallies                    [65536]Tally  // by site
	CompareSeen                [32768]uint32 // by hash of a site, its operands and the run
	Edges                      [MaxEdges]Edge
	Compares                   [CompareRoom]Compare
	Patches                    [MaxPatches]Patch
}
