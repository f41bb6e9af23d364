package schedule

import "time"

// TurnTime is about how long an entry is fuzzed at a time: long enough to fill a batch, and short enough to
// follow news.
const TurnTime = 2 * time.Millisecond

// The shares of time that do not run under the usual set. They find the ways that it does not know.
const (
	leastSoundShare, mostSoundShare = 0.10, 0.60 // the least where a trip saves worthSaving of a run
	worthSaving                     = 0.3
	unarmedShare                    = 0.02
)

const (
	// leastCharge keeps an entry whose turns cost next to nothing from taking every one.
	leastCharge = TurnTime / 8

	// plainWeight is that of an entry that is not favoured, beside 1 or more for one that is.
	plainWeight = 0.08
	// A favoured entry gains 1 for every ownedDoublings doublings of the counters for which it is the cheapest.
	ownedDoublings = 4
	// Entries that the program takes as valid have acceptedShare of the weight, since their mutants get past the parser more often.
	// Each gains for that, within these bounds.
	acceptedShare                       = 0.5
	leastAcceptedGain, mostAcceptedGain = 2, 64
	// An entry's weight goes by the root of its speed, as a fast one finds more in the same time, up to maxSpeedGain.
	maxSpeedGain = 4
	// A bonus, or any weight while long runs are sought, falls only once it is toleratedSlowness times as slow as most.
	toleratedSlowness = 8
	// Coverage has stalled when it last grew in the first half of the campaign, and leastStall ago.
	leastStall = time.Second

	// Weighing gets one part in weighingParts of the time, and is done no more often than leastPause allows.
	weighingParts = 64
	leastPause    = 10 * TurnTime
	// News brings it on sooner, for as long as all of it has taken no more than firstWeighings and one part in newsParts.
	newsParts      = 24
	firstWeighings = 100 * time.Millisecond
	// What weighing is thought to take, where the clock is virtual.
	costPerCounter     = 4 * time.Nanosecond
	costPerEntry       = 64 * time.Nanosecond
	costPerFavouredHit = 12 * time.Nanosecond
)

// diversity is the paper's heuristic, with its authors' steps: more energy
// for a run that enters more functions than the mean, and less for one that enters fewer.
func diversity(length, mean float64) float64 {
	switch {
	case length*0.3 > mean:
		return 3
	case length*0.5 > mean:
		return 2
	case length*0.75 > mean:
		return 1.5
	case mean > 3*length:
		return 0.25
	case mean > 2*length:
		return 0.5
	case mean > 1.5*length:
		return 0.75
	}
	return 1
}
