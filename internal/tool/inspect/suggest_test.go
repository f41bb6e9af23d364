package inspect

import (
	"strings"
	"testing"

	"golang.org/x/arch/x86/x86asm"
)

func TestArgumentsAreGuessedFromTheirUse(t *testing.T) {
	const object = used | readsWords | writes
	for want, c := range map[string]struct {
		uses     uses
		isReader bool
	}{
		"data size out":      {uses: uses{source, used, sink}},
		"object data size 0": {uses{object, used, used, used}, true},
		"0 text":             {uses: uses{0, source}},
		"":                   {uses: uses{object, used, used}},
	} {
		if args, score := guessArguments(c.uses, c.isReader); strings.Join(args, " ") != want || (score > 0) != (want != "") {
			t.Errorf("got %q with a score of %d, not %q", args, score, want)
		}
	}
}

func TestArgumentsAreFollowedThroughRegistersAndTheStack(t *testing.T) {
	state, found := holders{x86asm.RDI: 0, x86asm.RSI: 1, x86asm.RDX: 2}, uses{}
	for _, code := range []string{
		"\x48\x89\x7d\xf8", // mov [rbp-8], rdi
		"\x31\xff",         // xor edi, edi
		"\x48\x8b\x45\xf8", // mov rax, [rbp-8]
		"\x0f\xb6\x48\x01", // movzx ecx, byte [rax+1]
		"\x83\xfe\x04",     // cmp esi, 4
		"\x89\x0a",         // mov [rdx], ecx
		"\x89\x0f",         // mov [rdi], ecx
	} {
		in, err := x86asm.Decode([]byte(code), 64)
		if err != nil {
			t.Fatal(err)
		}
		state.step(in, &found)
	}
	if found != (uses{source, used, sink}) {
		t.Errorf("got %v", found)
	}
}
