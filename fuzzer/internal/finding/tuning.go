package finding

import "time"

// The least timeouts: of a run, of a hang, and of a crash that is being confirmed.
const (
	MinTimeout     = 20 * time.Millisecond
	MinHangTimeout = time.Second
	minPatience    = 3 * time.Second
)

// quickSeed is how long the seed may take that the first check is made with.
const quickSeed = 500 * time.Millisecond

// Shares of a worker's time, while the search goes on finding. Few campaigns need them all at once.
const (
	auditShare   = 0.02 // for the judge to see the queue
	checkShare   = 0.01 // for comparing mutants' runs with those in a fresh process
	slowShare    = 0.04 // for confirming hangs
	similarShare = 0.05 // for crashes like some that did not repeat
	// seedShare is for the judge to see the seeds, which may be crashes that the user knows of.
	seedShare  = 0.5
	seedCredit = time.Second
	// While the search finds nothing, or a core is free, they may have more.
	// Similar crashes never run out, so they get less than the others.
	idleShare, similarIdleShare = 0.75, 0.25

	// The search is idle when the queue has not grown for leastQuiet, and for one part in quietParts of the campaign.
	leastQuiet = 400 * time.Millisecond
	quietParts = 10
	// slice is how long one kind of work goes on before the search has its next turn.
	slice = 20 * time.Millisecond

	// In hang timeouts: how long hangs wait at the start, and how long they are tried at the end of a budget of runs.
	slowWait, lastHangs = 4, 4
)

// What runs in the judge are thought to take, where the clock is virtual.
const (
	glanceCost = time.Millisecond
	trialCost  = 5 * time.Millisecond
)
