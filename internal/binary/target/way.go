package target

import (
	"regexp"
	"slices"
)

// maxFramesOnWay is how many of one stack's frames become waypoints, the innermost first.
const maxFramesOnWay = 8

// What ASan and valgrind write before the stacks of a block's past.
var (
	allocatedBy = regexp.MustCompile(`(?m)^.*(?:allocated by thread|Block was alloc'd at|block of size [\d,]+ alloc'd).*$`)
	freedBy     = regexp.MustCompile(`(?m)^.*(?:freed by thread|block of size [\d,]+ free'd).*$`)
)

// parseHistory returns the stacks at which a report's block of memory was allocated and then freed, as far as it has them.
func parseHistory(report string) [][]frame {
	var stacks [][]frame
	for _, heading := range []*regexp.Regexp{allocatedBy, freedBy} {
		if at := heading.FindStringIndex(report); at != nil {
			if stack := parseReport(report[at[1]:]); len(stack) > 0 {
				stacks = append(stacks, stack)
			}
		}
	}
	return stacks
}

// wayThrough lists the frames of some stacks in the order in which a run passes them, up to the goal.
// The outer frames that a stack shares with the one before it may be calls that have not returned since.
func wayThrough(events []report, goal []Place) [][]Place {
	var way, last [][]Place
	for _, event := range events {
		frames := event.frames()
		shared := min(sharedFrames(last, frames), max(len(frames)-1, 0))
		way, last = append(way, frames[max(shared, len(frames)-maxFramesOnWay):]...), frames
	}
	if len(way) > 0 && slices.Equal(way[len(way)-1], goal) {
		way = way[:len(way)-1]
	}
	return way
}

// sharedFrames returns how many of a stack's outer frames were there in an earlier one. Either may have been cut short at its outer end.
func sharedFrames(earlier, frames [][]Place) (shared int) {
	if len(earlier) == 0 || len(frames) == 0 {
		return 0
	}
	indexOf := func(stack [][]Place, frame []Place) int {
		return slices.IndexFunc(stack, func(other []Place) bool { return slices.Equal(other, frame) })
	}
	if at := indexOf(frames, earlier[0]); at >= 0 {
		shared = at
	} else if at := indexOf(earlier, frames[0]); at >= 0 {
		earlier = earlier[at:]
	}
	for ; len(earlier) > 0 && shared < len(frames) && slices.Equal(frames[shared], earlier[0]); earlier = earlier[1:] {
		shared++
	}
	return shared
}

// frames returns the places of those that can be found and watched, the outermost first.
// Those outside main are left out: a run passes them once, before all others, and only some stacks show them.
func (r report) frames() [][]Place {
	var frames [][]Place
	for i, f := range r.stack {
		m := r.moduleOf(f)
		isInlinedInto := i > 0 && f.pc != 0 && f.pc == r.stack[i-1].pc && len(frames) > 0 // or it is a recursion
		if m == nil || isInlinedInto {
			continue
		}
		_, places := r.locate(i, m)
		found, err := r.watchable(Target{Places: places})
		if err != nil {
			continue
		}
		m, block := r.Locate(found.Places[0].Node)
		function := m.Funcs[m.Blocks[block].Func].Entry
		if function != m.Entry {
			frames = append(frames, found.Places)
		}
		if function == m.Main {
			break
		}
	}
	slices.Reverse(frames)
	return frames
}
