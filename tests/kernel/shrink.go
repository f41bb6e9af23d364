package kernel

import "slices"

// shrink returns a difference of the same kind, in a session from which no program and no step can be left out.
func (w *world) shrink(d *difference) *difference {
	kind := d.kind()
	try := func(change func(*session)) bool {
		smaller := d.session.clone()
		change(smaller)
		t := newTally()
		if err := w.check(smaller, t); err != nil {
			return false // the change has made another problem of it
		}
		at := slices.IndexFunc(t.differences, func(other *difference) bool { return other.kind() == kind })
		if at >= 0 {
			d = t.differences[at]
		}
		return at >= 0
	}
	// Most differences need no other program.
	if d.program != noProgram {
		try(func(s *session) { s.programs = s.programs[d.program:][:1] })
	}
	for before := 0; before != d.session.size(); {
		before = d.session.size()
		cut(len(d.session.programs), func(from, to int) bool {
			return try(func(s *session) { s.programs = slices.Delete(s.programs, from, to) })
		})
		for i, p := range d.session.programs {
			cut(len(p.steps), func(from, to int) bool {
				return try(func(s *session) { s.programs[i].steps = slices.Delete(s.programs[i].steps, from, to) })
			})
		}
		cut(len(d.session.prelude), func(from, to int) bool {
			return try(func(s *session) { s.prelude = slices.Delete(s.prelude, from, to) })
		})
	}
	return d
}

// cut offers ever shorter ranges of a list for removal, last first. remove reports whether it took one out.
func cut(length int, remove func(from, to int) bool) {
	for size := (length + 1) / 2; size > 0; size /= 2 {
		for to := length; to > 0; to -= size {
			from := max(to-size, 0)
			if remove(from, to) {
				length -= to - from
			}
		}
	}
}

func (s *session) clone() *session {
	c := *s
	c.prelude, c.programs = slices.Clone(s.prelude), slices.Clone(s.programs)
	for i := range c.programs {
		c.programs[i].steps = slices.Clone(c.programs[i].steps)
	}
	return &c
}

func (s *session) size() int {
	size := 1 + len(s.prelude)
	for _, p := range s.programs {
		size += 1 + len(p.steps)
	}
	return size
}
