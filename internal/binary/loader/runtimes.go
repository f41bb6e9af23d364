package loader

import (
	"slices"
	"strings"
)

// runtimes are the libraries that come with the C library or the compiler, by their sonames up to ".so".
var runtimes = []string{
	"libc", "libm", "libmvec", "libdl", "libpthread", "librt", "libutil", "libanl", "libresolv", "libBrokenLocale",
	"libgcc_s", "libatomic", "libssp", "libstdc++", "libc++", "libc++abi",
	"libasan", "libubsan", "libtsan", "liblsan", "libhwasan",
}

// IsRuntime reports whether a library belongs to the C or C++ runtime.
func IsRuntime(soname string) bool {
	stem, _, _ := strings.Cut(soname, ".so")
	hasPrefix := func(prefix string) bool { return strings.HasPrefix(stem, prefix) }
	return slices.Contains(runtimes, stem) || slices.ContainsFunc([]string{"ld-", "libc.musl-", "libclang_rt."}, hasPrefix)
}
