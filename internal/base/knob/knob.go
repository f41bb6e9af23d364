// Package knob is for tuning only.
package knob

import (
	"os"
	"strconv"
)

// Int reads a value.
func Int(name string, usual int) int {
	if v, err := strconv.Atoi(os.Getenv("K_" + name)); err == nil {
		return v
	}
	return usual
}

// Debug prints.
var Debug = Int("DEBUG", 0) != 0
