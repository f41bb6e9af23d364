package display

import (
	"slices"
	"strings"
	"testing"

	"github.com/sieverw/sieverw/fuzzer"
	"github.com/sieverw/sieverw/internal/binary/callee"
)

func site(name string, roles ...callee.Role) fuzzer.TargetStatus {
	call := &fuzzer.Call{Callee: name, Function: "f\x1b[2J\tg", Controlled: []int{}}
	for _, role := range roles {
		call.Controlled, call.Arguments = append(call.Controlled, 1), append(call.Arguments, fuzzer.Argument{Number: 1, Role: role})
	}
	return fuzzer.TargetStatus{Name: name, Reached: true, FirstSeconds: new(1.0), Call: call}
}

func miss(name string, distance int32, isCutOff bool, nearerAt float64) fuzzer.TargetStatus {
	branch := fuzzer.Branch{Distance: distance, Disassembly: []string{"jz"}}
	return fuzzer.TargetStatus{Name: name, Call: &fuzzer.Call{}, Blocked: &fuzzer.Blocked{Branch: branch, CutOff: isCutOff, NearerSeconds: nearerAt}}
}

func TestTheWorstSiteComesFirst(t *testing.T) {
	s := &fuzzer.Status{Targets: []fuzzer.TargetStatus{
		miss("cut", 0, true, 0), miss("far", 9, false, 0), miss("near", 1, false, 0), site("puts"), site("strncpy", callee.Source),
		site("strcpy", callee.Source), site("memcpy", callee.Size), site("printf", callee.Format), site("system", callee.Command),
	}}
	if got := WorstFirst(s.Targets); !slices.Equal(got, []int{8, 7, 6, 5, 4, 3, 2, 1, 0}) {
		t.Errorf("the order is %v", got)
	}
	table := strings.Join(Audit(s, 2), "\n")
	if !strings.HasPrefix(table, "6 of 9 sites reached; the input controls an argument at 5") || !strings.Contains(table, "and 4 more") ||
		strings.ContainsAny(table, "\x1b\t") || strings.Contains(table, "memcpy") {
		t.Errorf("the table is\n%s", table)
	}
}

func TestTheLiveViewSaysWhenATargetLastCameNearer(t *testing.T) {
	targets := append(slices.Repeat([]fuzzer.TargetStatus{site("done"), miss("stuck", 2, false, 1)}, 9), miss("moving", 7, false, 57))
	view := (&model{width: 100, status: &fuzzer.Status{Seconds: 60, Targets: targets}}).render()
	if !strings.Contains(view, "7 branches away, nearer 3s ago: moving") || !strings.Contains(view, "nearer 59s ago: stuck") {
		t.Errorf("the view is\n%s", view)
	}
}
