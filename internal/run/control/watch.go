// Package control finds which arguments of a call an input controls. It shows that by changing the input:
// an argument counts if a variant that takes the same edges gives it another value or other bytes, or if several that do not do so.
package control

import (
	"encoding/binary"
	"slices"

	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/binary/callee"
	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/internal/binary/target"
	"github.com/sieverw/sieverw/internal/run/executor"
	"github.com/sieverw/sieverw/internal/run/hooks"
)

// Logging is what a run must log: of a site that it passes often, so many different values of each argument.
var Logging = executor.Logging{PerSite: 256}

// unknown is the role of the arguments of an import that package callee does not know.
const unknown callee.Role = "argument"

// Watch looks at one call site.
type Watch struct {
	program *program.Program
	site    target.Target
	roles   []callee.Role
}

// NewWatch takes a target that has a callee.
func NewWatch(p *program.Program, site target.Target) *Watch {
	w := &Watch{p, site, callee.RolesOf(site.Callee)}
	if len(site.Places) == 0 {
		w.roles = nil
	} else if w.roles == nil {
		w.roles = slices.Repeat([]callee.Role{unknown}, hooks.ArgumentsSetAt(p, site.Places[0]))
	}
	for slices.Contains(w.roles, callee.Printed) && len(w.roles) < callee.MaxArguments {
		w.roles = append(w.roles, callee.Printed)
	}
	return w
}

// Each argument has two ids in the log: one for its value, and one for what it points to.
const ofValue, ofContents, idsEach = 0, 1, 2

// Hooks returns what makes a run log the arguments.
func (w *Watch) Hooks() (all []*hooks.Comparison) {
	for i, role := range w.roles {
		place, id := w.site.Places[0], uint32(idsEach*i)
		switch role {
		case callee.Number, callee.Destination, callee.Size, callee.Printed, unknown:
			all = append(all, hooks.ValueOf(place, i, id+ofValue))
		}
		switch role {
		case callee.Source, callee.Format, callee.Command, callee.Path, callee.Printed, unknown:
			all = append(all, hooks.StringOf(place, i, id+ofContents))
		case callee.Words:
			all = append(all, hooks.WordsOf(place, i, id+ofContents))
		case callee.Bytes:
			all = append(all, hooks.BytesOf(place, i, slices.Index(w.roles, callee.Size), id+ofContents))
		}
	}
	return all
}

// datum is what an argument was at one visit: a value, or the hash of some bytes and their count.
type datum struct{ value, size uint64 }

// sight is what one run has shown of the arguments.
type sight struct {
	roles [callee.MaxArguments]callee.Role
	data  [callee.MaxArguments][]datum
}

// read leaves out the constants of the program: to choose among those is no control of them.
func (w *Watch) read(log []abi.Compare) *sight {
	s := &sight{roles: w.rolesIn(log)}
	for i := range log {
		c, index := &log[i], int(log[i].Site/idsEach)
		if index >= len(w.roles) {
			continue
		}
		first := binary.LittleEndian.Uint64(c.A[:])
		d := datum{binary.LittleEndian.Uint64(c.B[:]), binary.LittleEndian.Uint64(c.B[8:])}
		switch role, isValue := s.roles[index], c.Site%idsEach == ofValue; {
		case isValue && (role == callee.Size && w.roles[index] == role || role == callee.Destination):
			d = datum{value: first}
		case isValue && (role == callee.Number || role == callee.Size || role == unknown && !isAddress(first)):
			d = datum{value: uint64(uint32(first))} // the rest of an int's register is anything
		case isValue, role == callee.Ignored, role == callee.Number, role == callee.Size, w.isConstant(first) && role != callee.Words:
			continue
		}
		s.data[index] = append(s.data[index], d)
	}
	return s
}

func isAddress(value uint64) bool { return int64(value) >= 1<<40 }

func (w *Watch) moduleAt(place uint64) (*program.Module, uint64) {
	if i := place>>abi.PlaceShift - 1; i < uint64(len(w.program.Modules)) {
		return w.program.Modules[i], place & (1<<abi.PlaceShift - 1)
	}
	return nil, 0
}

func (w *Watch) isConstant(place uint64) bool {
	m, addr := w.moduleAt(place)
	return m != nil && m.Image.Constant(addr)
}

// rolesIn gives printed arguments the roles that the format says, if that is one constant. It ignores them otherwise.
// It also ignores what follows the null pointer that ends the arguments of a command.
func (w *Watch) rolesIn(log []abi.Compare) (roles [callee.MaxArguments]callee.Role) {
	copy(roles[:], w.roles)
	placesOf := func(index int) (places []uint64) {
		for i := range log {
			if int(log[i].Site) == idsEach*index+ofContents {
				places = append(places, binary.LittleEndian.Uint64(log[i].A[:]))
			}
		}
		return places
	}
	for i, role := range w.roles {
		if role == callee.Command && slices.Contains(placesOf(i), 0) {
			clear(roles[i:])
		}
	}
	if first := slices.Index(w.roles, callee.Printed); first > 0 {
		clear(roles[first:])
		if formats := placesOf(first - 1); len(formats) == 1 && w.isConstant(formats[0]) {
			m, addr := w.moduleAt(formats[0])
			format, _ := m.TextAt(addr)
			copy(roles[first:], callee.PrintedBy(format))
		}
	}
	return roles
}

// other returns something that an argument is, and never was in another run.
func (s *sight) other(index int, base *sight) (_ datum, ok bool) {
	for _, d := range s.data[index] {
		// More bytes of a buffer are other bytes, but only its size has changed.
		isAsLong := slices.ContainsFunc(base.data[index], func(was datum) bool { return was.size == d.size })
		if s.roles[index] == base.roles[index] && !slices.Contains(base.data[index], d) && (s.roles[index] != callee.Bytes || isAsLong) {
			return d, true
		}
	}
	return datum{}, false
}
