package x86

import (
	"encoding/hex"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// TestAgainstObjdump checks the length of every instruction in whole libraries, and where each RIP-relative operand points.
func TestAgainstObjdump(t *testing.T) {
	for _, library := range []string{"libc.so.6", "libm.so.6", "libstdc++.so.6", "libcrypto.so.3"} {
		paths, _ := filepath.Glob("/usr/lib/x86_64-linux-gnu/" + library)
		listing, err := exec.Command("objdump", append([]string{"-d", "-w"}, paths...)...).Output()
		if err != nil {
			t.Skipf("no objdump or no %s: %v", library, err)
		}
		checked := 0
		for line := range strings.Lines(string(listing)) {
			fields := strings.Split(strings.TrimSpace(line), "\t")
			if len(fields) != 3 || isNoInstruction(fields[2]) {
				continue
			}
			addr, _ := strconv.ParseUint(strings.TrimSuffix(fields[0], ":"), 16, 64)
			code, _ := hex.DecodeString(strings.ReplaceAll(fields[1], " ", ""))
			if len(code) > 1 && code[0] == 0x9b { // objdump shows fwait and the instruction after it as one
				code, addr = code[1:], addr+1
			}
			var in Inst
			_, comment, relative := strings.Cut(fields[2], "# ")
			checked++
			if !in.Decode(append(code, make([]byte, MaxLen)...)) || int(in.Len) != len(code) {
				t.Errorf("%s: length %d for %s", library, in.Len, line)
				continue
			}
			named := strconv.FormatUint(in.RIPTarget(addr), 16)
			if relative != in.RIPRelative() || relative && !strings.HasPrefix(comment, named) {
				t.Errorf("%s: operand %#x for %s", library, in.RIPTarget(addr), line)
			}
		}
		t.Logf("%s: %d instructions", library, checked)
		if checked < 50000 {
			t.Errorf("only %d instructions in %s", checked, library)
		}
	}
}

// isNoInstruction reports whether objdump itself has given up, as it does in tables inside the code: it shows
// bad bytes, or a prefix that it could not attach to anything.
func isNoInstruction(shown string) bool {
	words := strings.Fields(shown)
	last := words[len(words)-1]
	return strings.Contains(shown, "bad") || words[0] == ".byte" || strings.HasPrefix(last, "rex") ||
		strings.Contains(" cs ds es fs gs ss lock repz repnz data16 addr32 ", " "+last+" ")
}

func FuzzDecode(f *testing.F) {
	const seeds = "f30f1efa c5f877 660f38f6c1 62f17c48100500000000 8fe878c2c108 666666666666666666666666666690"
	for seed := range strings.FieldsSeq(seeds) {
		code, _ := hex.DecodeString(seed)
		f.Add(code)
	}
	f.Fuzz(func(t *testing.T, code []byte) {
		var in, again Inst
		if !in.Decode(code) {
			return
		}
		if !again.Decode(code[:in.Len]) || again != in || again.Decode(code[:in.Len-1]) {
			t.Errorf("%x depends on bytes outside its length %d", code, in.Len)
		}
		in.FlagEffects()
		in.Writes()
		in.Flow()
	})
}
