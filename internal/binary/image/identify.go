package image

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"strings"
)

// identify says what a file is, if it is not an x86-64 ELF program or library.
func identify(data []byte) error {
	switch {
	case len(data) == 0:
		return errors.New("is empty; name an ELF program")
	case bytes.HasPrefix(data, []byte("#!")):
		return describeScript(data)
	case bytes.HasPrefix(data, []byte("MZ")):
		return errors.New("is a Windows program; only x86-64 Linux ELF files are supported")
	case bytes.HasPrefix(data, []byte("!<arch>")):
		return errors.New("is an archive of object files; link it into a program first")
	case !bytes.HasPrefix(data, []byte(elf.ELFMAG)):
		return errors.New("is not an ELF file; name an x86-64 Linux program")
	case len(data) < HeaderSize:
		return errTruncated
	case elf.Class(data[elf.EI_CLASS]) == elf.ELFCLASS32:
		return errors.New("is a 32-bit ELF file; only x86-64 is supported, so use a 64-bit build")
	case elf.Data(data[elf.EI_DATA]) != elf.ELFDATA2LSB:
		return errors.New("is built for a big-endian architecture; use an x86-64 build")
	}
	if machine := elf.Machine(le.Uint16(data[18:])); machine != elf.EM_X86_64 {
		name := strings.TrimPrefix(machine.String(), "EM_")
		return fmt.Errorf("is built for another architecture (%s); use an x86-64 build", name)
	}
	switch kind := elf.Type(le.Uint16(data[16:])); kind {
	case elf.ET_EXEC, elf.ET_DYN:
		return nil
	case elf.ET_REL:
		return errors.New("is an object file; link it into a program first")
	case elf.ET_CORE:
		return errors.New("is a core file; name the program that dumped it")
	default:
		return damaged("its type is %v", kind)
	}
}
