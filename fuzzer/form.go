package fuzzer

import (
	"time"

	"github.com/sieverw/sieverw/fuzzer/internal/exchange"
	"github.com/sieverw/sieverw/fuzzer/internal/mutate"
	"github.com/sieverw/sieverw/internal/run/channel"
	"github.com/sieverw/sieverw/internal/run/trace"
)

// The search has an input of several parts in its marked form. Files, the store, other workers and the judge have the stored one.
// This file has the places where one becomes the other.

func partsOf(form channel.Form) mutate.Parts {
	if form.IsSession() {
		return mutate.Session
	}
	return mutate.Parts(form.Count() - 1)
}

// markedJudge is a finding.Judge.
type markedJudge struct {
	judge *trace.Judge
	form  channel.Form
}

func (j markedJudge) Glance(input []byte, timeout time.Duration) (trace.Ending, error) {
	return j.judge.Glance(j.form.Stored(input), timeout)
}

func (j markedJudge) Try(input []byte, timeout time.Duration) (*trace.Crash, *trace.Outcome, error) {
	return j.judge.Try(j.form.Stored(input), timeout)
}

// markedOutbox is a review.Outbox.
type markedOutbox struct {
	exchange.Outbox
	form channel.Form
}

func (o markedOutbox) Input(name string, data []byte) { o.Outbox.Input(name, o.form.Stored(data)) }

// reader returns what turns the user's files into stored inputs.
func (c *campaign) reader() channel.Reader {
	r := c.subject.reader
	r.IsClient = c.isClient.Load()
	return r
}

// decode returns the marked input of a file. Of a capture, that is the first.
func (c *campaign) decode(data []byte, isSeed bool) []byte {
	if isSeed {
		data = firstOf(c.reader(), data)
	}
	return c.subject.form.Marked(data)
}

func firstOf(r channel.Reader, data []byte) []byte {
	if inputs, _ := r.Read(data); len(inputs) > 0 { // seeding tells of what is wrong
		return inputs[0]
	}
	return nil
}
