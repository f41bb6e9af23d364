// Package callee knows what the C library's functions do with their arguments, and which of them are dangerous.
package callee

import (
	"regexp"
	"strings"
)

// Role says what a function does with an argument.
type Role string

// The roles.
const (
	Ignored     Role = ""
	Number      Role = "number"
	Destination Role = "destination"
	Source      Role = "source" // a string that is copied or read
	Bytes       Role = "bytes"  // as many as the Size says
	Size        Role = "size"
	Format      Role = "format"
	Command     Role = "command"
	Words       Role = "arguments" // of a command, as a list
	Path        Role = "path"
	// Printed stands for all further arguments, whose roles a format gives.
	Printed Role = "printed"
)

// MaxArguments is how many go in registers. No others are looked at.
const MaxArguments = 6

var letters = map[rune]Role{
	'-': Ignored, 'n': Number, 'd': Destination, 's': Source, 'b': Bytes, 'z': Size, 'f': Format, 'c': Command, 'w': Words, 'p': Path,
	'*': Printed,
}

// dangerous has the functions that the preset of that name stands for, with a letter for each argument.
// After a slash come those of the _chk form, where that has more before its last.
var dangerous = map[string]string{
	"strcpy": "ds", "stpcpy": "ds", "strcat": "ds", "strncpy": "dsz", "stpncpy": "dsz", "strncat": "dsz",
	"wcscpy": "ds", "wcscat": "ds", "wcsncpy": "dsz", "wcsncat": "dsz", "wmemcpy": "dbz", "wmemmove": "dbz",
	"memcpy": "dbz", "memmove": "dbz", "mempcpy": "dbz", "bcopy": "bdz", "gets": "d", "getwd": "d", "realpath": "pd",
	"sprintf": "df*/d--f*", "vsprintf": "df/d--f", "snprintf": "dzf*/dz--f*", "vsnprintf": "dzf/dz--f",
	"printf": "f*/-f*", "vprintf": "f/-f", "fprintf": "-f*/--f*", "vfprintf": "-f/--f", "dprintf": "-f*/--f*", "vdprintf": "-f/--f",
	"asprintf": "-f*/--f*", "vasprintf": "-f/--f", "syslog": "-f*/--f*", "vsyslog": "-f/--f",
	"scanf": "f", "fscanf": "-f", "sscanf": "sf", "vsscanf": "sf",
	"system": "c", "popen": "c", "execv": "cw", "execvp": "cw", "execve": "cw", "execvpe": "cw",
	"execl": "cccccc", "execlp": "cccccc", "execle": "cccccc", "posix_spawn": "-c--w", "posix_spawnp": "-c--w",
}

// others has those that an audit often names too.
var others = map[string]string{
	"malloc": "z", "calloc": "zz", "realloc": "-z", "_Znwm": "z", "_Znam": "z", "free": "n", "memset": "dnz", "strdup": "s", "strndup": "sz",
	"strlcpy": "dsz", "strlcat": "dsz", "read": "-dz", "pread": "-dzn", "recv": "-dz", "fread": "dzz/d-zz", "fgets": "dz/d-z",
	"write": "-bz", "send": "-bz", "puts": "s", "fputs": "s", "dlopen": "p",
	"open": "pn", "openat": "-pn", "fopen": "ps", "unlink": "p", "remove": "p", "rename": "pp", "mkdir": "pn", "symlink": "pp", "chmod": "pn",
}

var forms = regexp.MustCompile(`^(?:__isoc\d\d_(.+)|__(.+)_chk|(f?open(?:at)?|pread)64)$`)

// Plain returns the name that the source has for an import, such as strcpy for __strcpy_chk.
func Plain(name string) string {
	if match := forms.FindStringSubmatch(name); match != nil {
		return strings.Join(match[1:], "")
	}
	return name
}

// IsDangerous reports whether an import is among those that have often led to overflows, or that run a command.
func IsDangerous(name string) bool { return dangerous[Plain(name)] != "" }

// RolesOf returns those of an import's arguments, or nil if it is not known.
func RolesOf(name string) (roles []Role) {
	plain, checked, differs := strings.Cut(dangerous[Plain(name)]+others[Plain(name)], "/")
	if differs && strings.HasSuffix(name, "_chk") {
		plain = checked
	}
	for _, letter := range plain {
		roles = append(roles, letters[letter])
	}
	return roles
}

// RunsCommand reports whether an import starts a program that its arguments name.
func RunsCommand(name string) bool {
	plain, _, _ := strings.Cut(dangerous[Plain(name)], "/")
	return strings.Contains(plain, "c")
}

// IsUnbounded reports whether an import writes as much as its source has.
func IsUnbounded(name string) bool {
	plain, _, _ := strings.Cut(dangerous[Plain(name)], "/")
	return strings.Contains(plain, "d") && !strings.Contains(plain, "z") || plain == "sf"
}

var conversion = regexp.MustCompile(`%[-+ #0'I]*(\*|\d*)(?:\.(\*|\d*))?[hlqLjzt]*(.)`)

// PrintedBy returns the roles of the arguments that a format of printf takes from the integer registers.
func PrintedBy(format string) (roles []Role) {
	for _, match := range conversion.FindAllStringSubmatch(format, -1) {
		for _, width := range match[1:3] {
			if width == "*" {
				roles = append(roles, Size)
			}
		}
		switch kind := match[3]; {
		case kind == "$": // they come in another order
			return nil
		case kind == "s":
			roles = append(roles, Source)
		case strings.Contains("diouxXcpn", kind):
			roles = append(roles, Number)
		}
	}
	return roles
}
