package trace

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

const wordSize = 8

// thread is the id of a thread that is stopped under ptrace.
type thread int

func (t thread) registers() (*unix.PtraceRegs, bool) {
	r := &unix.PtraceRegs{}
	return r, unix.PtraceGetRegs(int(t), r) == nil
}

// read returns up to size bytes of memory, ending where it cannot be read.
func (t thread) read(addr uint64, size int) []byte {
	page := os.Getpagesize()
	data := make([]byte, size)
	done := 0
	for done < size { // a read that crosses into a bad page fails as a whole
		at := addr + uint64(done)
		part := data[done:min(size, done+page-int(at%uint64(page)))]
		local := []unix.Iovec{{Base: &part[0], Len: uint64(len(part))}}
		n, err := unix.ProcessVMReadv(int(t), local, []unix.RemoteIovec{{Base: uintptr(at), Len: len(part)}}, 0)
		if errors.Is(err, unix.ENOSYS) || errors.Is(err, unix.EPERM) {
			n, _ = unix.PtracePeekData(int(t), uintptr(at), part)
		}
		if n < len(part) {
			break
		}
		done += n
	}
	return data[:done]
}

func (t thread) word(addr uint64) (uint64, bool) {
	data := t.read(addr, wordSize)
	if len(data) < wordSize {
		return 0, false
	}
	return binary.LittleEndian.Uint64(data), true
}

func (t thread) path(addr uint64) string {
	text, _, _ := bytes.Cut(t.read(addr, unix.PathMax), []byte{0})
	return string(text)
}

// signalInfo is the kernel's siginfo_t, as it is for a fault.
type signalInfo struct {
	signal, errno, code, _ int32
	address                uint64
	_                      [104]byte
}

func (t thread) signalInfo() (info signalInfo) {
	_, _, _ = unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_GETSIGINFO, uintptr(t), 0, uintptr(unsafe.Pointer(&info)), 0, 0)
	return info
}
