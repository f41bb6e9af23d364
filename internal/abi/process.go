package abi

// This file is the part of the contract with the runtime that concerns the program's process: what it loads and executes.

// Limits.
const (
	MaxNotices   = 256
	NoticeSize   = 500
	MaxSamples   = 256
	MaxPrograms  = 8    // the campaign's own, and the rewritten ones that it executes
	MaxDaemons   = 4    // forks that a run goes through as the child; programs need one or two
	MaxProcesses = 1024 // that a run may add to the machine's, threads among them
)

// More reasons why a run did not end in the snapshot.
const (
	ReasonDied   = 40 // the snapshot process did; Detail is its wait status
	ReasonDaemon = 41 // the program has forked, and the parent has only exited
)

// Kinds of Notice.
const (
	NoticeDlopen   = 1 // Text is the name that was asked for, and Addr is in the caller
	NoticeMissed   = 2 // Text is a path from the working folder at which nothing was found
	NoticeExec     = 3 // Text is the path of another program
	NoticeLeftRoot = 4 // the program has become another user before it opened its input
	NoticeReserved = 5 // the limit on memory has refused a mapping with MAP_NORESERVE
	NoticeSocket   = 6 // before reading its input, the program has asked for a socket that is not emulated
	NoticeListens  = 7 // Text is a socket, as --socket takes it
	NoticeConnects = 8 // the same
)

// Notice is something that the program did, and that the user or the executor may want to act on.
type Notice struct {
	Addr uint64
	Kind uint32
	Text [NoticeSize]uint8
}

// ProgramFiles says how the files of one rewritten program lie.
type ProgramFiles struct {
	Copy, Original, Libraries [MaxPath]uint8 // the last is the folder of copies, with a slash after it
	Module, ModuleCount       uint32         // its libraries come behind it
}

// Launch is the part of Setup that says how the program's files lie, and how its process comes about.
type Launch struct {
	Programs     [MaxPrograms]ProgramFiles // the campaign's own comes first
	ProgramCount uint32

	FollowsExec uint32 // the program may execute another
	Execs       uint32 // it executes one of the Programs so often before the fork server starts
	// Start-up goes on as the child of so many forks.
	Daemons uint32
	// ResidentLimit binds the memory that a run has touched, where the limit on what it maps is lifted. It is 0 elsewhere.
	ResidentLimit uint64
}

// Sightings is the part of Control in which the runtime tells what it has seen of the process.
type Sightings struct {
	Serving uint32 // the fork server has started, so a program that starts now is a part of a run
	Execs   uint32 // how often the program has executed one of the Programs
	Death   uint32 // the wait status of the last snapshot process
	Keeper  uint32 // the id of the process that keeps a descriptor of shared memory, for a program that is executed

	// These count all that was ever put in the two rings.
	NoticeCount, SampleCount uint32
	Samples                  [MaxSamples]uint64 // addresses at which the snapshot's timer has found runs
	Notices                  [MaxNotices]Notice
	Told                     [1024]uint32 // hashes of recent notices
}
