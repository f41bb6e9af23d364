package replay

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestShrinkFollowsNestedLengths(t *testing.T) {
	chunk := func(tag, body string) string {
		return tag + string(binary.BigEndian.AppendUint32(nil, uint32(len(body)))) + body
	}
	keeps := func(file []byte) bool {
		if len(file) < 8 || string(file[:4]) != "FORM" || int(binary.BigEndian.Uint32(file[4:])) != len(file)-8 {
			return false
		}
		rest := file[8:]
		return len(rest) > 8 && string(rest[:4]) == "BODY" && int(binary.BigEndian.Uint32(rest[4:])) == len(rest)-8 && rest[8] == '!'
	}
	if got := Shrink([]byte(chunk("FORM", chunk("BODY", "!"+strings.Repeat("x", 300)))), keeps); string(got) != chunk("FORM", chunk("BODY", "!")) {
		t.Errorf("got %q", got)
	}
}

func TestShrinkKeepsWhatItIsAskedToAndNoMore(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		input := rapid.SliceOfN(rapid.ByteRange(0, 9), 1, 60).Draw(t, "input")
		start := rapid.IntRange(0, len(input)-1).Draw(t, "start")
		wanted, before := input[start:min(start+3, len(input))], slices.Clone(input)
		got := Shrink(input, func(candidate []byte) bool { return bytes.Contains(candidate, wanted) })
		if !bytes.Equal(got, wanted) || !bytes.Equal(input, before) {
			t.Fatalf("%v became %v, want %v", before, got, wanted)
		}
	})
}
