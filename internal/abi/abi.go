// Package abi owns two contracts: that between a rewritten file and the runtime (file.go), and that between the
// runtime and the fuzzer (the other files). The runtime's abi.h is generated from both.
//
// Shared memory belongs to the fuzzer, except between a ring of Control.Doorbell
// and the next change of Control.Replies, when it belongs to the process that was rung.
package abi

//go:generate go run ./gen ../../trampolines/rt/abi.h file.go output.go process.go channel.go shared.go
