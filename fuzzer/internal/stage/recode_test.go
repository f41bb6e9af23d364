package stage

import (
	"bytes"
	"testing"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/fuzzer/internal/fake"
	"github.com/sieverw/sieverw/fuzzer/internal/queue"
)

func TestFindsAreRecodedOnlyForAProgramThatKnowsTheEncoding(t *testing.T) {
	for _, knows := range []bool{true, false} {
		b := newBench(t, "<a/>", func(in []byte, run *fake.Run) {
			wide, isWide := bytes.CutPrefix(in, []byte("\xff\xfe"))
			switch {
			case isWide && knows:
				run.Hit(10, 11, 12)
				if bytes.Equal(wide, []byte("<\x00b\x00/\x00>\x00")) {
					run.Hit(goal)
				}
			case in[0] == '<':
				run.Hit(10, 11)
			}
		})
		b.entry.Accepted = true
		b.tools.Queue.Add(&queue.Entry{Entry: corpus.Entry{Data: []byte("<b/>")}, Fresh: []cfg.Node{3}}, queue.Origin{Parent: b.entry})
		s := newRecode(b.tools)
		for s.Wants(b.turn()) {
			b.check(s.Run(b.turn()))
		}
		if (len(b.found) == 1) != knows || b.runner.Ran > 5 {
			t.Errorf("knows %v: %d finds in %d runs", knows, len(b.found), b.runner.Ran)
		}
	}
}
