package abi

// This file is the part of the contract between the fuzzer and the runtime that concerns the program's files.

// MaxWritable is how many places a program may be allowed to write to, and still run from the snapshot.
const MaxWritable = 64

// Inode tells a real file from all others.
type Inode struct {
	Device, Number uint64
}

// MaxOutput is the most bytes that the records of one run may take.
const MaxOutput = 16 << 20

// OutputRecord is followed by a path, and then by the bytes of a file or the target of a link.
// The first two records of a run are its standard output and its standard error, and have no path.
// Every other path starts with "./", for the scratch folder, or with "/tmp/". A folder comes before what it holds.
type OutputRecord struct {
	Mode, PathSize, Size uint32
}
