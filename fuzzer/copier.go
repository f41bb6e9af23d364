package fuzzer

import (
	"context"
	"errors"

	"github.com/sieverw/sieverw/internal/base/parallel"
	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/internal/campaign/record"
)

// copiedAtOnce is how many bytes of a program are worth waiting for: they take about a tenth of a second.
const copiedAtOnce = 32 << 20

// copier puts a campaign's own copy of its program into its folder. A large one is copied beside the search.
type copier struct {
	giveUp func()
	wait   func() error
}

func (c *copier) start(folder string, p *program.Program) error {
	size := 0
	for _, m := range p.Modules {
		size += len(m.Rewritten.Data)
	}
	if size <= copiedAtOnce {
		return record.KeepCopy(context.Background(), folder, p)
	}
	ctx, giveUp := context.WithCancel(context.Background())
	c.giveUp, c.wait = giveUp, parallel.Later(func() error { return record.KeepCopy(ctx, folder, p) })
	return nil
}

// finish leaves what is not copied yet to the campaign that resumes.
func (c *copier) finish() error {
	if c.wait == nil {
		return nil
	}
	c.giveUp()
	if err := c.wait(); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}
