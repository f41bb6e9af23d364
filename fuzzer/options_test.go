package fuzzer

import (
	"strings"
	"testing"
)

func TestValidateNamesTheFlag(t *testing.T) {
	for want, change := range map[string]func(*Options){
		"-o":          func(o *Options) { o.Folder = "" },
		"after --":    func(o *Options) { o.Command = nil },
		"-j":          func(o *Options) { o.Workers = mostWorkers + 1 },
		"--max-len":   func(o *Options) { o.MaxLen = -1 },
		"--timeout":   func(o *Options) { o.Timeout = -1 },
		"--part":      func(o *Options) { o.Part, o.Parts = 3, 2 },
		"-t":          func(o *Options) { o.StopOn = Reach },
		"--stop-on":   func(o *Options) { o.StopOn = "hang" },
		"--tripwires": func(o *Options) { o.Tripwires = "maybe" },
		"--executor":  func(o *Options) { o.Executor = "qemu" },
		"--without":   func(o *Options) { o.Without = []Part{Focus, "luck"} },
	} {
		o := Options{Command: []string{"program"}, Folder: "out"}
		if err := o.Validate(); err != nil {
			t.Fatal(err)
		}
		change(&o)
		if err := o.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q in: %v", want, err)
		}
	}
}

func TestPartsDivideTheTargets(t *testing.T) {
	for _, c := range []struct{ targets, parts int }{{5, 2}, {2, 5}, {3, 3}} {
		partsOf, targetsOf := map[int]int{}, map[int]int{}
		for part := 1; part <= c.parts; part++ {
			for target := range c.targets {
				if (&Options{Part: part, Parts: c.parts}).aimsAt(target, c.targets) {
					partsOf[target]++
					targetsOf[part]++
				}
			}
		}
		if len(partsOf) != c.targets || len(targetsOf) != c.parts || c.targets >= c.parts && partsOf[0] != 1 {
			t.Errorf("%+v: parts by target %v, targets by part %v", c, partsOf, targetsOf)
		}
	}
}
