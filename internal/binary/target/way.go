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
		frames, shared := event.frames(), 0
		for shared < min(len(last), len(frames)-1) && slices.Equal(frames[shared], last[shared]) {
			shared++
		}
		way, last = append(way, frames[max(shared, len(frames)-maxFramesOnWay):]...), frames
	}
	if len(way) > 0 && slices.Equal(way[len(way)-1], goal) {
		way = way[:len(way)-1]
	}
	return way
}

// frames returns the places of those that can be found and watched, the outermost first.
func (r report) frames() [][]Place {
	var frames [][]Place
	for i, f := range r.stack {
		m := r.moduleOf(f)
		isInlinedInto := i > 0 && f.pc != 0 && f.pc == r.stack[i-1].pc && len(frames) > 0 // or it is a recursion
		if m == nil || isInlinedInto {
			continue
		}
		_, places := r.locate(i, m)
		if found, err := r.watchable(Target{Places: places}); err == nil {
			frames = append(frames, found.Places)
		}
	}
	slices.Reverse(frames)
	return frames
}
