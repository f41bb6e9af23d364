package loader

import (
	"fmt"

	"github.com/klauspost/cpuid/v2"
)

// processor is what glibc makes of the machine, to choose among builds of one library.
type processor struct {
	platform string   // $PLATFORM
	levels   []string // the subfolders of glibc-hwcaps that it can run, the best first
	legacy   []string // the names that the older subfolders are made of, the outermost first
}

func thisProcessor() processor {
	cpu := &cpuid.CPU
	p := processor{platform: "x86_64"}
	for level := cpu.X64Level(); level >= 2; level-- {
		p.levels = append(p.levels, fmt.Sprint("x86-64-v", level))
	}
	// Only Intel's processors get the other names.
	isIntel := cpu.VendorID == cpuid.Intel
	switch {
	case isIntel && cpu.Supports(cpuid.AVX512CD, cpuid.AVX512ER, cpuid.AVX512PF):
		p.platform = "xeon_phi"
	case isIntel && cpu.Supports(cpuid.AVX2, cpuid.FMA3, cpuid.BMI1, cpuid.BMI2, cpuid.LZCNT, cpuid.MOVBE, cpuid.POPCNT):
		p.platform = "haswell"
	}
	p.legacy = []string{"tls", p.platform}
	if isIntel && cpu.Supports(cpuid.AVX512CD, cpuid.AVX512BW, cpuid.AVX512DQ, cpuid.AVX512VL) {
		p.legacy = append(p.legacy, "avx512_1")
	}
	p.legacy = append(p.legacy, "x86_64")
	return p
}

// subfolders lists where to look in each folder of a search path. The last is the folder itself.
func (p processor) subfolders() []string {
	var all []string
	for _, level := range p.levels {
		all = append(all, "glibc-hwcaps/"+level+"/")
	}
	return append(all, combinations(p.legacy)...)
}

// combinations returns every path that leaves out some of the names: first those that keep the first.
func combinations(names []string) []string {
	if len(names) == 0 {
		return []string{""}
	}
	without := combinations(names[1:])
	var with []string
	for _, rest := range without {
		with = append(with, names[0]+"/"+rest)
	}
	return append(with, without...)
}
