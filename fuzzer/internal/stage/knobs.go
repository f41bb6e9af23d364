package stage

import "github.com/sieverw/sieverw/internal/base/knob"

var (
	knobChase  = knob.Int("CHASE", 1)
	knobSweep  = knob.Int("SWEEP", 25)
	knobInfer  = knob.Int("INFER", 20)
	knobSurvey = knob.Int("SURVEY", 8)
)
