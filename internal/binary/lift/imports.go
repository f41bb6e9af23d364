package lift

import (
	"cmp"
	"debug/elf"
	"slices"
	"strings"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/amd64/x86"
	"github.com/sieverw/sieverw/internal/binary/image"
)

func (l *lifter) findPLT() {
	for _, s := range l.im.Sections {
		if strings.HasPrefix(s.Title, ".plt") || s.Title == ".iplt" {
			l.plt = append(l.plt, s.Range())
		}
	}
	for i := range l.frames {
		if f := &l.frames[i]; len(l.im.Sections) == 0 && l.isStubShaped(f.Start) {
			l.plt = append(l.plt, f.Range)
		}
	}
	l.plt = slices.DeleteFunc(l.plt, func(r image.Range) bool { return r.Size() == 0 })
	slices.SortFunc(l.plt, func(a, b image.Range) int { return cmp.Compare(a.Start, b.Start) })
}

// isStubShaped tells PLT code from a function when there are no section names to go by.
func (l *lifter) isStubShaped(addr uint64) bool {
	var in x86.Inst
	if in.Decode(l.im.At(addr)) && in.IsPushOperand() && in.RIPRelative() {
		return true // the lazy binder's header
	}
	slot, next := l.im.StubSlot(addr)
	r := l.im.RelocAt(slot)
	if r == nil || r.Type == elf.R_X86_64_RELATIVE {
		return false
	}
	const stubSize = 8 // in .plt.got
	return r.Type != elf.R_X86_64_GLOB_DAT || in.Decode(l.im.At(next)) && in.IsPadding() && in.Next(next)-addr == stubSize
}

func (l *lifter) inPLT(addr uint64) bool {
	_, listed := image.FindRange(l.plt, addr)
	return listed || len(l.im.Sections) == 0 && l.isStubShaped(addr)
}

// localThrough returns the function of this file that a GOT slot holds. Rust calls everything that way.
func (l *lifter) localThrough(slot uint64) (uint64, bool) {
	r := l.im.RelocAt(slot)
	if r == nil || r.Type != elf.R_X86_64_RELATIVE || l.im.SectionAt(slot) != ".got" {
		return 0, false
	}
	return uint64(r.Addend), l.im.InText(uint64(r.Addend))
}

func words(list string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(list) {
		set[word] = true
	}
	return set
}

// What the C and C++ libraries' functions do with control.
var (
	neverReturn = words(`abort exit _exit _Exit quick_exit __assert_fail __assert_perror_fail __assert __stack_chk_fail
		__chk_fail __fortify_fail longjmp _longjmp siglongjmp __longjmp_chk pthread_exit thrd_exit err errx verr verrx
		__libc_start_main __cxa_throw __cxa_rethrow __cxa_bad_cast __cxa_bad_typeid __cxa_call_unexpected
		__cxa_throw_bad_array_new_length __cxa_pure_virtual _Unwind_Resume _ZSt9terminatev`)
	returnTwice = words(`setjmp _setjmp sigsetjmp __sigsetjmp getcontext swapcontext vfork`)
	fork        = words(`fork vfork _Fork __fork daemon forkpty clone`)
	exits       = words(`exit quick_exit err errx verr verrx`)
	unordered   = words(`pthread_create thrd_create clone signal sigaction __sysv_signal sysv_signal bsd_signal sigset
		timer_create mq_notify aio_read aio_write makecontext __cxa_thread_atexit __cxa_thread_atexit_impl`)
	// These call no function of their caller's, unless it has replaced part of the C library.
	noCallBack = words(`memcpy memmove memset memcmp bcmp memchr memrchr memmem mempcpy rawmemchr bzero strlen strnlen strcmp
		strncmp strcasecmp strncasecmp strcpy strncpy stpcpy strcat strncat strchr strrchr strchrnul strstr strcasestr strspn
		strcspn strpbrk strtok strtok_r strsep strtol strtoul strtoll strtoull strtod strtof atoi atol atof tolower toupper
		__ctype_b_loc __ctype_tolower_loc __ctype_toupper_loc __errno_location __tls_get_addr
		__memcpy_chk __memmove_chk __memset_chk __strcpy_chk __strncpy_chk __strcat_chk __strncat_chk __stpcpy_chk
		sin cos tan asin acos atan atan2 exp log log2 log10 pow sqrt fmod floor ceil round trunc ldexp frexp modf
		read write open open64 openat close lseek lseek64 stat stat64 fstat fstat64 lstat access mmap mmap64 munmap mprotect
		getenv getpid time gettimeofday clock_gettime isatty pthread_mutex_lock pthread_mutex_unlock pthread_self
		pthread_getspecific setjmp _setjmp __sigsetjmp sigsetjmp longjmp _longjmp siglongjmp __longjmp_chk _exit _Exit
		__stack_chk_fail atexit __cxa_atexit malloc calloc realloc free`)
	// These call back only through the hooks in streamHooks, or through a replaced allocator.
	plainStream = words(`fopen fopen64 fdopen fclose fread fwrite fgets fputs fputc fgetc getc putc getchar putchar puts
		ungetc fflush fseek ftell rewind feof ferror fileno printf fprintf sprintf snprintf vprintf vfprintf vsprintf vsnprintf
		perror sscanf __isoc99_sscanf __printf_chk __fprintf_chk __sprintf_chk __snprintf_chk __vfprintf_chk __vsnprintf_chk
		__fread_chk getline getdelim strdup strndup strerror`)
	streamHooks = words(`fopencookie register_printf_function register_printf_specifier malloc`)
)

func importEndless(name string) bool {
	return neverReturn[name] || strings.HasPrefix(name, "_ZSt") && strings.Contains(name, "__throw_")
}

// hooksStreams reports whether the file can have stdio call its own functions.
func hooksStreams(im *image.Image) bool {
	return slices.ContainsFunc(im.DynSyms, func(s image.Symbol) bool {
		return streamHooks[s.Name] && s.Defined == (s.Name == "malloc")
	})
}

func importRole(name string, hooked bool) cfg.ImportRole {
	switch {
	case name == "__libc_start_main":
		return cfg.RunsMain
	case exits[name]:
		return cfg.Exits
	case unordered[name], strings.Contains(name, "thread15_M_start_thread"), strings.HasPrefix(name, "GOMP_"):
		return cfg.StartsUnordered
	case noCallBack[name], plainStream[name] && !hooked:
		return cfg.NoCallBack
	}
	return cfg.MayCallBack
}
