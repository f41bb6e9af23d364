package share

import (
	"context"
	"maps"
	"slices"
	"time"
)

// skew is how far clocks may differ, and how long an upload may take, before a bundle is missed.
const skew = 3 * period

// feed reads a store's news in passes, a portion at a time, so that its memory does not grow with the store.
// The first pass starts at the first key. Each later one starts a little before the time at which the last one did.
type feed struct {
	store Store

	inPass   bool
	cursor   string          // the last key that this pass has listed
	nextPass string          // where the next one starts
	taken    map[string]bool // the keys from nextPass on that were handed out or sent

	listed  []Object // still to fetch
	fetched []download
}

func (f *feed) isDrained() bool { return !f.inPass && len(f.listed) == 0 && len(f.fetched) == 0 }

// fill fetches the next portion, unless some of the last is left. After an error, the next call goes on where this one stopped.
func (f *feed) fill(ctx context.Context, now time.Time) (requests int, err error) {
	if len(f.fetched) > 0 {
		return 0, nil
	}
	if len(f.listed) == 0 {
		requests++
		if err := f.list(ctx, now); err != nil {
			return requests, err
		}
	}
	downloads, err := fetchPortion(ctx, f.store, f.listed, maxBundle)
	var failed []Object
	for _, d := range downloads {
		if d.err == nil || d.isHopeless() {
			f.fetched = append(f.fetched, d)
		} else {
			failed = append(failed, d.Object)
		}
	}
	f.listed = append(failed, f.listed[len(downloads):]...)
	return requests + len(f.fetched), err
}

func (f *feed) list(ctx context.Context, now time.Time) error {
	if !f.inPass {
		f.inPass = true
		f.cursor, f.nextPass = f.nextPass, periodKey(now.Add(-skew))
		maps.DeleteFunc(f.taken, func(key string, _ bool) bool { return key < f.cursor })
	}
	page, err := listPage(ctx, f.store, newsPrefix, f.cursor)
	if err != nil {
		return err
	}
	if len(page) > 0 {
		f.cursor = page[len(page)-1].Key
	}
	f.inPass = len(page) == pageSize
	f.listed = slices.DeleteFunc(page, func(object Object) bool { return f.taken[object.Key] })
	return nil
}

// next hands out an object that was fetched.
func (f *feed) next() download {
	d := f.fetched[0]
	f.fetched[0] = download{}
	f.fetched = f.fetched[1:]
	if d.Key >= f.nextPass {
		f.taken[d.Key] = true
	}
	return d
}
