package procfs

import (
	"os"
	"slices"
	"strconv"
	"testing"
)

func TestAProcessIsReadAndOneThatIsGoneGivesNothing(t *testing.T) {
	id := strconv.Itoa(os.Getpid())
	if got := Field(Text("/proc/self/status"), "Tgid"); got != id || !slices.Contains(Names("/proc/self/task"), id) {
		t.Errorf("process %s shows as %q, with the threads %v", id, got, Names("/proc/self/task"))
	}
	if got := Field("Name:\tState:\tR\nState:\tS (sleeping)\n", "State"); got != "S" {
		t.Errorf("the state is %q", got)
	}
	if Field(Text("/proc/0/status"), "State") != "" || Names("/proc/0/task") != nil {
		t.Error("there is a process 0")
	}
}
