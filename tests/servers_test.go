package tests

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/internal/run/peer"
	"github.com/sieverw/sieverw/internal/tool/replay"
	"github.com/sieverw/sieverw/tests/real"
)

func TestRealServersAnswerWhatTheirSeedsNeverAsk(t *testing.T) {
	for _, server := range real.Servers {
		t.Run(server.Name, func(t *testing.T) {
			t.Parallel()
			if server.Path() == "" {
				need(t, server.Name)
			}
			b := newBench(t)
			setup, err := server.Prepare(b.dir, 8080)
			b.check(err)
			forgetful := append([]string{"sieverw", "fuzz", "-o", "forgetful", "--runs", "1", "--", setup.Rewritten}, setup.Args...)
			b.expect(b.run(forgetful...).stderr, "give --socket (tcp|udp):8080")
			flags := []string{"--socket", setup.Socket, "-i", "seeds", "-t", server.Target, "--stop-on", "reach", "--", setup.Rewritten}
			status := b.fuzz(1_000_000, append(flags, setup.Args...)...)
			if status.Executor != "snapshot" || status.ForkRuns*100 > status.Runs || status.Disagreements > 0 {
				t.Errorf("got %+v", status)
			}
			answers := func(input string) (isAnswered, isReached bool) {
				var result replay.Result
				b.decode(b.must("sieverw", "replay", input, "-c", "out", "--json"), &result)
				return slices.ContainsFunc(result.Conversation.Turns, func(turn peer.Turn) bool {
					return turn.From == peer.FromProgram && bytes.Contains(turn.Data, []byte(server.Answer))
				}), len(result.Reached) > 0
			}
			if isAnswered, isReached := answers("seeds/a"); isReached || isAnswered && !server.IsClient {
				t.Error("the seed gets there already")
			}
			if isAnswered, isReached := answers(b.inputs(corpus.Reached)[0]); !isAnswered || !isReached {
				t.Errorf("the original does not agree:\n%s", b.must("sieverw", "replay", b.inputs(corpus.Reached)[0]))
			}
		})
	}
}

func TestRealLibrariesRunAlone(t *testing.T) {
	for library, c := range map[string]struct {
		target, suggested string
		calls             []string
	}{
		"libexpat.so.1":  {"string:ENTITY", "XML_Parse(object, data, size", []string{"p = XML_ParserCreate(0)", "XML_Parse(p, data, size, 1)"}},
		"libwebp.so.7":   {"string:bad partition length", "(data, size", []string{"WebPDecodeRGBA(data, size, out, out)"}},
		"libpng16.so.16": {"string:invalid chunk type", "png_image_begin_read_from_memory(object, data, size)", pngCalls},
	} {
		t.Run(library, func(t *testing.T) {
			t.Parallel()
			path := "/usr/lib/x86_64-linux-gnu/" + library
			need(t, path)
			b := newBench(t)
			b.must("sieverw", "rewrite", path, "-o", "vendor.sieve")
			if listing := b.must("sieverw", "inspect", "vendor.sieve", "-t", c.target); !strings.Contains(listing, c.suggested) {
				t.Errorf("inspect ends with:\n%s", listing[len(listing)-900:])
			}
			status := b.fuzz(300_000, append([]string{"-t", c.target, "--stop-on", "reach"}, calls(c.calls...)...)...)
			if status.Executor != "snapshot" || status.ForkRuns > 0 || status.Disagreements+status.Crashes > 0 {
				t.Errorf("got %+v", status)
			}
		})
	}
}

// The structure has its version, which is 1, at byte 8.
var pngCalls = []string{
	"image = calloc(1, 104)", `memcpy(image, "\0\0\0\0\0\0\0\0\x01", 9)`, "png_image_begin_read_from_memory(image, data, size)",
}
