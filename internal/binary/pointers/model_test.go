package pointers

import (
	"slices"
	"testing"

	"github.com/sieverw/sieverw/cfg"
)

func TestAMemberOfALargeStructureKeepsItsOwnCallers(t *testing.T) {
	const handler, neighbour, ownSite, otherSite cfg.Node = 1, 2, 10, 11
	const ownField, otherField = 200, 136
	inTable, inField := home{kind: column, key: 1}, home{kind: field, key: ownField}
	model := &Model{
		byEntry: map[cfg.Node]*Function{}, sites: map[home][]cfg.Node{inField: {ownSite}},
		fields: map[cfg.Node]int64{ownSite: ownField, otherSite: otherField},
	}
	stored := model.add(handler, nil, inTable, inField, home{kin, 5, ownField})
	model.add(neighbour, nil, inTable)
	callers := model.Callers([]cfg.Edge{{Site: otherSite, Callee: neighbour}})
	if got := callers.Of(stored); !slices.Equal(got, []cfg.Node{ownSite}) {
		t.Errorf("a function that code stores is called from %v", got)
	}
	if got := callers.Of(model.add(3, nil, inTable)); !slices.Equal(got, []cfg.Node{otherSite}) {
		t.Errorf("a row of the table is called from %v", got)
	}
}
