// Package kernel holds the snapshot executor to the kernel.
//
// It generates short programs of system calls and memory accesses, which an interpreter in C runs: once as it was
// built, on the real kernel, and twice as a rewritten file under the snapshot. Every result, every byte read and every
// fault must be the same. A run may leave the snapshot instead, but most must not.
//
// A session is one snapshot process. Its prelude makes the state before the snapshot and ends by reading the input.
// Its programs each go on from there, one after another, so that what one leaves behind shows in the next.
package kernel
