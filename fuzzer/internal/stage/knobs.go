package stage

import (
	"fmt"
	"time"

	"github.com/sieverw/sieverw/internal/base/knob"
)

var (
	knobKeep    = knob.Int("KEEP", 2048)
	knobRestore = knob.Int("RESTORE", 1)
	knobHavoc   = float64(knob.Int("HAVOC", 25)) / 100
	knobChase   = knob.Int("CHASE", 1)
	knobSweep   = knob.Int("SWEEP", 12)
	knobInfer   = knob.Int("INFER", 20)
	knobSurvey  = knob.Int("SURVEY", 5)
)

var Times = map[string]time.Duration{}

func note(s Stage, began time.Time) {
	if knob.Debug {
		Times[fmt.Sprintf("%T", s)[6:]] += time.Since(began).Round(10 * time.Microsecond)
	}
}
