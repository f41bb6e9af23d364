package loader

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/sieverw/sieverw/internal/binary/elftest"
)

// helpers are for the scripts that lay out a test's files.
// "lib PATH FLAGS..." makes a library, and "program FLAGS..." the program. Each needs all that it is linked with.
const helpers = `
	as -o empty.o /dev/null
	lib() {
		mkdir -p "$(dirname "$1")"
		ld -shared empty.o -z noexecstack -soname "$(basename "$1")" -o "$@"
	}
	program() {
		echo 'int main(void) { return 0; }' | ${CC:-gcc} -xc - -xnone -o program \
			-Wl,--no-as-needed,--allow-shlib-undefined "$@"
	}
	poke() { printf "$3" | dd of="$1" bs=1 seek="$2" conv=notrunc; }
	copies() { for to in "${@:2}"; do mkdir -p "$to"; cp "$1" "$to"; done; }
	RPATH=--disable-new-dtags; RUNPATH=--enable-new-dtags
`

// layOut runs a script in a new working folder.
func layOut(t *testing.T, script string) {
	t.Chdir(t.TempDir())
	t.Setenv("LD_LIBRARY_PATH", "")
	t.Setenv("LD_PRELOAD", "")
	elftest.Run(t, "gcc", "--version")
	elftest.Run(t, "bash", "-ec", helpers+script)
}

func start(t *testing.T, path string, world World) *Process {
	t.Helper()
	program, err := Open(path)
	if err != nil {
		t.Fatal(err)
	}
	p := New(program, world)
	if err := p.Start(); err != nil {
		t.Fatal(err)
	}
	return p
}

func realPath(path string) string {
	real, _ := filepath.EvalSymlinks(absolute(path))
	return real
}

// outcome is the files that are loaded, in order, and whether any was not found.
type outcome struct {
	files []string
	fails bool
}

func outcomeOf(p *Process) outcome {
	o := outcome{fails: len(p.Missing) > 0}
	for _, library := range p.Libraries {
		o.files = append(o.files, realPath(library.Path))
	}
	return o
}

var listedFile = regexp.MustCompile(`(?m)^\t(?:\S+ => )?(\S+) \(0x`)

// askLoader has the real loader list what it loads, which runs none of it.
func askLoader(p *Process, command *exec.Cmd) outcome {
	command.Env = []string{"LD_LIBRARY_PATH=" + p.world.LibraryPath, "LD_PRELOAD=" + p.world.Preload}
	if p.IsMusl() {
		command.Path = p.Interp
		command.Args = []string{p.Interp, "--list", p.Program.Path}
	} else {
		command.Env = append(command.Env, "LD_TRACE_LOADED_OBJECTS=1")
	}
	listing, err := command.Output()
	o := outcome{fails: err != nil || strings.Contains(string(listing), "not found")}
	for _, match := range listedFile.FindAllStringSubmatch(string(listing), -1) {
		if path := realPath(p.root.find(match[1])); path != "" && path != realPath(p.Interp) {
			o.files = append(o.files, path)
		}
	}
	return o
}

func expectAgreement(t *testing.T, p *Process, command *exec.Cmd) outcome {
	t.Helper()
	got, want := outcomeOf(p), askLoader(p, command)
	if got.fails != want.fails || !want.fails && !slices.Equal(got.files, want.files) {
		t.Errorf("we find  %v\nit finds %v", got, want)
	}
	return got
}

const two = "lib one/libv.so; lib two/libv.so; "

// chain has the program need libtop, which needs libmid, which needs libv. $1 are libtop's flags, and $2 libmid's.
const chain = two + `chain() {
	lib one/libmid.so one/libv.so $2; lib one/libtop.so one/libmid.so -rpath-link one $1; cp one/libmid.so two
}; `

func TestAgainstTheRealLoader(t *testing.T) {
	for _, c := range []struct {
		name, script string
		world        World
		want         string // the folder that libv comes from, or "" if it is not found
	}{
		{"RUNPATH after the variable", two + "program one/libv.so -Wl,$RUNPATH,-rpath,$PWD/one", path("two"), "two"},
		{"RPATH before the variable", two + "program one/libv.so -Wl,$RPATH,-rpath,$PWD/one", path("two"), "one"},
		{"semicolons", two + "program one/libv.so", path("none;two:one"), "two"},
		{"an empty entry", two + "cp one/libv.so .; program one/libv.so", path("none::two"), "."},
		{"tokens in the variable", two + "program one/libv.so", path("${ORIGIN}/two"), "two"},
		{"RPATH is inherited", chain + "chain; program one/libtop.so -Wl,$RPATH,-rpath,$PWD/one", World{}, "one"},
		{"RUNPATH is not", chain + "chain; program one/libtop.so -Wl,$RUNPATH,-rpath,$PWD/one", World{}, ""},
		{
			"the nearest RPATH first",
			chain + `chain "$RPATH -rpath $PWD/two"; program one/libtop.so -Wl,$RPATH,-rpath,$PWD/one`, World{}, "two",
		},
		{
			"RUNPATH hides every RPATH",
			chain + `chain "" "$RUNPATH -rpath /none"; program one/libtop.so -Wl,$RPATH,-rpath,$PWD/one`, path("two"), "two",
		},
		{
			"ORIGIN behind links",
			chain + `chain "" "$RPATH -rpath \$ORIGIN/../two"; copies one/libv.so deep/er/two; ln -s ../../one deep/er/link
				program one/libtop.so -Wl,-rpath-link,one`,
			path("deep/er/link"), "two",
		},
		{
			"ORIGIN of a linked program",
			two + `program one/libv.so '-Wl,-rpath,$ORIGIN'; mv program two; ln -s two/program .`, World{}, "two",
		},
		{
			"LIB and PLATFORM",
			two + `for lib in lib lib64 lib/x86_64-linux-gnu; do copies one/libv.so $lib/{x86_64,haswell,xeon_phi}/v; done
				program one/libv.so '-Wl,-rpath,$ORIGINAL:$ORIGIN/$LIB/${PLATFORM}/v'`, World{}, "v",
		},
		{"another class", two + `poke one/libv.so 4 '\1'; program two/libv.so`, path("one:two"), "two"},
		{"another machine", two + `poke one/libv.so 18 '\267'; program two/libv.so`, path("one:two"), "two"},
		{"a damaged file", two + "seq 99 > one/libv.so; program two/libv.so", path("one:two"), ""},
		{"a path for a name", two + "ld -shared empty.o -o two/libv.so; program two/libv.so", path("one"), "two"},
		{"preloading", two + "program one/libv.so", World{LibraryPath: "one", Preload: "absent.so two/libv.so"}, "two"},
		{
			"two names for one file",
			two + "lib one/libw.so; program one/libv.so one/libw.so; ln -sf libv.so one/libw.so", path("one"), "one",
		},
		{"no default folders", two + "program one/libv.so -Wl,-z,nodefaultlib", path("one"), ""},
		{"musl", two + "CC=musl-gcc program one/libv.so -Wl,$RPATH,-rpath,$PWD/one", path("two"), "two"},
		{"musl inherits", chain + "chain; CC=musl-gcc program one/libtop.so -Wl,$RUNPATH,-rpath,$PWD/one", World{}, "one"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if strings.HasPrefix(c.name, "musl") {
				elftest.Run(t, "musl-gcc", "--version")
			}
			layOut(t, c.script)
			got := expectAgreement(t, start(t, "program", c.world), exec.Command("./program"))
			here, _ := os.Getwd()
			from := strings.Replace(c.want, ".", filepath.Base(here), 1)
			isWanted := func(path string) bool { return strings.HasSuffix(path, "/"+from+"/libv.so") }
			if got.fails != (c.want == "") || !got.fails && !slices.ContainsFunc(got.files, isWanted) {
				t.Errorf("got %v, want libv from %q", got, c.want)
			}
		})
	}
}

func path(libraryPath string) World { return World{LibraryPath: libraryPath} }

const subfolders = "glibc-hwcaps/x86-64-v{2,3,4} {tls,.}/{x86_64,haswell,.}/{avx512_1,.}/{x86_64,.}"

// Each turn takes away the build that was chosen, so the whole order of preference is compared.
func TestSubfoldersAgainstTheRealLoader(t *testing.T) {
	layOut(t, "lib libv.so; program libv.so; mkdir all; cd all; copies ../libv.so "+subfolders)
	for turns := 0; ; turns++ {
		got := expectAgreement(t, start(t, "program", path("all")), exec.Command("./program"))
		if got.fails {
			t.Log(turns, "builds were chosen in turn")
			return
		}
		if err := os.Remove(got.files[0]); err != nil {
			t.Fatal(err)
		}
	}
}

func TestInstalledProgramsAgainstTheRealLoader(t *testing.T) {
	for _, name := range []string{"bash", "gdb", "git", "xmllint", "perl"} {
		if path, err := exec.LookPath(name); err == nil {
			expectAgreement(t, start(t, path, World{}), exec.Command(path))
		}
	}
}

const sysroot = `mkdir -p root/{etc/conf.d,usr/lib,lib64,opt}
	cp -L /lib64/ld-linux-x86-64.so.2 root/opt/loader; ln -s /opt/loader root/lib64/ld-linux-x86-64.so.2
	cp -L "$(gcc -print-file-name=libc.so.6)" root/usr/lib
	printf '# ours\r\ninclude conf.d/*.conf\r\n' > root/etc/ld.so.conf; printf '/vendor/\r\n' > root/etc/conf.d/a.conf
	lib root/vendor/libv.so.1; program root/vendor/libv.so.1; cp program root
`

func TestCacheAgainstTheRealLoader(t *testing.T) {
	if os.Getuid() != 0 {
		t.Skip("chroot needs root")
	}
	// The old format gets no subfolders: with some of them, glibc 2.36's ldconfig overruns its own heap.
	for format, folders := range map[string]string{"new": subfolders, "compat": "."} {
		t.Run(format, func(t *testing.T) {
			layOut(t, sysroot+"echo /vendor > root/etc/ld.so.conf; cp root/vendor/libv.so.1 root/usr/lib\n"+
				"cd root/vendor; copies ../usr/lib/libv.so.1 "+folders)
			removeCachedInTurn(t, format)
		})
	}
}

// removeCachedInTurn takes away the copy that the loader finds, until it finds none in /vendor.
func removeCachedInTurn(t *testing.T, format string) {
	root, _ := filepath.Abs("root")
	for turn := 0; ; turn++ {
		elftest.Run(t, "/sbin/ldconfig", "-r", root, "-c", format)
		command := exec.Command("/program")
		command.SysProcAttr = &syscall.SysProcAttr{Chroot: root}
		command.Dir = "/"
		got := expectAgreement(t, start(t, "program", World{Sysroot: root}), command)
		if got.fails || !strings.Contains(got.files[0], "/vendor/") {
			if got.fails || turn == 0 {
				t.Errorf("in turn %d: %v", turn, got)
			}
			return
		}
		if err := os.Remove(got.files[0]); err != nil {
			t.Fatal(err)
		}
	}
}

func TestSysrootWithNoCache(t *testing.T) {
	layOut(t, sysroot)
	got := outcomeOf(start(t, "program", World{Sysroot: "root"}))
	want := []string{realPath("root/vendor/libv.so.1"), realPath("root/usr/lib/libc.so.6")}
	if !slices.Equal(got.files, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestBadFilesAreNamed(t *testing.T) {
	layOut(t, sysroot)
	for script, want := range map[string]string{
		"mkfifo etc/ld.so.cache":                               "ld.so.cache, which the loader reads, is not a regular file",
		"truncate -s 8G etc/ld.so.cache":                       "ld.so.cache is larger than the limit of 64 MiB",
		"mkfifo etc/conf.d/b.conf":                             "b.conf, which the loader reads, is not a regular file",
		"truncate -s 8G etc/ld.so.conf":                        "ld.so.conf is larger than the limit of 1.0 MiB",
		"touch etc/conf.d/{1..300}.conf":                       "more than the limit of 256 files",
		"mkfifo usr/lib/libv.so.1":                             "libv.so.1 is not a regular file",
		"truncate -s 8G vendor/libv.so.1":                      "libv.so.1 has 8192 MiB, above the limit of 1024 MiB",
		"echo 'include ../ld.so.conf' > etc/conf.d/again.conf": "<nil>",
	} {
		elftest.Run(t, "bash", "-ec", "rm -rf bad; cp -a root bad; cd bad; "+script)
		program, _ := Open("program")
		p := New(program, World{Sysroot: "bad"})
		err := p.Start()
		if len(p.Missing) > 0 {
			err = p.Missing[0].Cause
		}
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("after %q, got %v", script, err)
		}
	}
}

func FuzzCache(f *testing.F) {
	const entry = "\x03\x03\x00\x00\x48\x00\x00\x00\x48\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00"
	small := "glibc-ld.so.cache1.1\x01" + strings.Repeat("\x00", 27) + entry + "libv.so\x00"
	f.Add([]byte(small))
	f.Add([]byte("ld.so-1.7.0\x00\x00\x00\x00\x00" + small))
	f.Fuzz(func(t *testing.T, data []byte) {
		c := parseCache(data)
		for name := range c {
			if found := c.lookUp(name, dialect{processor: thisProcessor()}); !strings.Contains(string(data), found) {
				t.Errorf("%q is not in the file", found)
			}
		}
	})
}

func FuzzConfiguration(f *testing.F) {
	f.Add("\ufeff# a comment\r\ninclude a/*.conf b\n/one:/two/\n")
	f.Fuzz(func(t *testing.T, text string) {
		for _, s := range parseConfiguration(text) {
			if s.path == "" || !s.include && !filepath.IsAbs(s.path) {
				t.Errorf("got %+v", s)
			}
		}
	})
}

// FuzzDialect takes any bytes for a loader.
func FuzzDialect(f *testing.F) {
	f.Add([]byte("\x00/lib64/\x00/usr/lib64/\x00lib64\x00/etc/ld.so.cache\x00glibc-hwcaps"))
	f.Fuzz(func(t *testing.T, code []byte) {
		var d dialect
		d.learnGlibc(code, thisProcessor())
		if len(d.system) == 0 || d.lib == "" || d.subfolders[len(d.subfolders)-1] != "" {
			t.Errorf("got %+v", d)
		}
	})
}
