package hooks

import (
	"testing"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/binary/target"
)

func at(n cfg.Node) []target.Place { return []target.Place{{Node: n}} }

func TestEachLegFollowsTheOneBefore(t *testing.T) {
	routes := Routes([]target.Target{{Places: at(1)}, {Places: at(2), Way: [][]target.Place{at(3), at(4)}}})
	if len(routes) != 1 || routes[0].Target != 1 || len(routes[0].Legs) != 3 {
		t.Fatalf("%+v", routes)
	}
	after := abi.Counter(0)
	for i, want := range []cfg.Node{3, 4, 2} {
		leg := routes[0].Legs[i]
		if leg.Places[0].Node != want || leg.After != after || leg.Counter <= after {
			t.Errorf("leg %d is %+v", i, leg)
		}
		after = leg.Counter
	}
}

func TestOnePassOfAPlaceCountsForOneOrderedTarget(t *testing.T) {
	twice := target.Target{Places: at(7), Ordered: true}
	hooks := ForTargets([]target.Target{twice, twice})[7]
	if len(hooks) != 3 || hooks[0].Kind != abi.HookTarget || hooks[1].ID != abi.FirstStep+1 || hooks[2].ID != abi.FirstStep {
		t.Fatalf("%+v", hooks)
	}
	if hooks[0].A.Constant != abi.FirstStep {
		t.Errorf("the target waits for counter %d", hooks[0].A.Constant)
	}
}
