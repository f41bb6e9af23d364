package channel

import (
	"bytes"
	"math"
	"strings"
	"testing"

	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/base/sequence"
)

const maxLen = 1 << 17

func sessionReader(spec string) Reader {
	socket, _ := ParseSocket(spec)
	return Reader{Form: Channel{Socket: socket}.Form(false, maxLen), Socket: socket}
}

// stored takes parts with bars between them.
func stored(parts string) string {
	return string(sequence.Join(bytes.Split([]byte(parts), []byte("|"))...))
}

// expect wants a file to give some inputs, in the form that stored takes, and a warning that holds some words.
func expect(t *testing.T, r Reader, file, words string, want ...string) {
	t.Helper()
	inputs, warning := r.Read([]byte(file))
	isRight := len(inputs) == len(want) && strings.Contains(warning, words) && (warning == "") == (words == "")
	for i := 0; isRight && i < len(want); i++ {
		isRight = string(inputs[i]) == stored(want[i])
	}
	if !isRight {
		t.Errorf("got %.80q and %q, not %.80q and %q", inputs, warning, want, words)
	}
}

func TestSeedsOfASession(t *testing.T) {
	r := sessionReader("udp:53")
	expect(t, r, "GET /\r\n", "", "GET /\r\n")
	expect(t, r, "\x00\x00\x00\x00\x00\x00\x00\x00", "", "\x00\x00\x00\x00\x00\x00\x00\x00")
	expect(t, r, stored("a||b"), "", "a||b")
	expect(t, r, stored("a|b|cut")[:15], "only 2 whole messages", "a|b")
	expect(t, r, stored(strings.Repeat("a|", 300)), "at most 256 messages", strings.Repeat("a|", 255)+"a")
	expect(t, r, strings.Repeat("a", 70_000), "cut short", strings.Repeat("a", abi.MaxDatagram))
}

func TestSeedsOfSeveralParts(t *testing.T) {
	form := Channel{Variables: []string{"A", "B"}}.Form(true, maxLen)
	r := Reader{Form: form, Samples: [][]byte{[]byte("x"), []byte("y"), nil}}
	expect(t, r, "plain", "", "x|y|plain")
	expect(t, r, stored("a|b|c"), "", "a|b|c")
	expect(t, r, stored("a|long|c")[:10], "only 1 whole part", "a|y|")
	if got := r.Sample(); string(got) != stored("x|y|") {
		t.Errorf("the sample is %q", got)
	}
}

func FuzzRead(f *testing.F) {
	f.Add([]byte(stored("a|b")))
	f.Add([]byte(pcap(login...)))
	f.Add([]byte(pcapng(login...)))
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, spec := range []string{"tcp:21", "udp:21"} {
			inputs, _ := sessionReader(spec).Read(data)
			for _, input := range inputs {
				if parts, rest := sequence.Split(input, math.MaxInt); len(rest) > 0 || len(parts) > abi.MaxMessages || len(input) > maxLen {
					t.Errorf("got %q", input)
				}
			}
		}
	})
}
