package stage

import (
	"strings"
	"testing"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/fuzzer/internal/fake"
	"github.com/sieverw/sieverw/fuzzer/internal/queue"
	"github.com/sieverw/sieverw/internal/abi"
)

func TestRestorePutsBackWhatAFindDoesNotNeed(t *testing.T) {
	b := newBench(t, "\x01\x02\xff\xff\x07", func(in []byte, run *fake.Run) {
		if padded(in)[4] == 7 {
			run.Hit(marked)
		}
	})
	b.entry.Root = &queue.Entry{Entry: corpus.Entry{Data: []byte("\x01\x02\x03\x04\x05 and the rest")}}
	b.entry.News, b.entry.Fresh = abi.TraceOf(abi.NewHit(marked, 1)), []cfg.Node{cfg.Node(marked)}
	s := newRestore(b.tools)
	if !s.Wants(b.turn()) {
		t.Fatal("it does not want the entry")
	}
	b.check(s.Run(b.turn()))
	if string(b.restored) != "\x01\x02\x03\x04\x07 and the rest" || s.Wants(b.turn()) {
		t.Errorf("got %q", b.restored)
	}
}

func TestATextAtALeadIsRestoredAroundWhatGetsItThere(t *testing.T) {
	b := newBench(t, "<note ?=1><![mark]></", looksForWords)
	b.entry.Root = &queue.Entry{Entry: corpus.Entry{Data: []byte("<?xml?><note id=1><!-- c --></note>")}}
	b.entry.Fresh = []cfg.Node{cfg.Node(marked)}
	s, turn := newRestore(b.tools), b.turnAt(marked)
	if s.Wants(b.turn()) || !s.Wants(turn) {
		t.Fatal("it must want just the turn at the lead")
	}
	b.check(s.Run(turn))
	if got := string(b.restored); !strings.HasPrefix(got, "<?xml?><note id=1><![mark]") || s.Wants(turn) {
		t.Errorf("got %q", got)
	}
	b.entry.Root.Trace = b.entry.Trace
	if newRestore(b.tools).Wants(turn) {
		t.Error("it wants an entry whose root gets there too")
	}
}
