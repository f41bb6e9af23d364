package share

import (
	"context"
	"encoding/json"
	"fmt"
	"time"
)

const (
	statusPeriod = 10 * time.Second
	// maxStatus is the limit of a worker's status, which grows with the number of targets.
	maxStatus = 16 << 20
)

// Report is a worker's status in the store.
type Report struct {
	Version int             `json:"version"`
	Worker  string          `json:"worker"`
	Program string          `json:"program"`
	Time    time.Time       `json:"time"`
	Status  json.RawMessage `json:"status"`
}

// SetStatus sets what the next reports say of this worker.
func (c *Client) SetStatus(status any) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.status = status
}

func (c *Client) statusKey() string {
	if c.name == "" {
		return "checked" // one that only gathers still learns whether the store can be written
	}
	return statusPrefix + c.name + ".json"
}

func (c *Client) report(ctx context.Context, now time.Time) error {
	c.mutex.Lock()
	status := c.status
	c.counts.Requests++
	c.mutex.Unlock()
	raw, err := json.Marshal(status)
	if err != nil {
		return err
	}
	data, err := json.Marshal(Report{Version, c.name, c.program, now, raw})
	if err != nil {
		return err
	}
	if err := put(ctx, c.store, c.statusKey(), data); err != nil {
		return err
	}
	if status != nil {
		c.reported = now
	}
	return nil
}

// EachReport hands take every worker's last status. For each that could not be read, it returns its name and why.
func EachReport(ctx context.Context, store Store, take func(Report) error) (skipped []string, err error) {
	for after := ""; ; {
		page, err := listPage(ctx, store, statusPrefix, after)
		if err != nil {
			return nil, err
		}
		for rest := page; len(rest) > 0; {
			downloads, err := fetchPortion(ctx, store, rest, maxStatus)
			if err != nil {
				return nil, err
			}
			for _, d := range downloads {
				if err := takeReport(d, take); err != nil {
					skipped = append(skipped, fmt.Sprintf("%s: %v", d.Key, err))
				}
			}
			rest = rest[len(downloads):]
		}
		if len(page) < pageSize {
			return skipped, nil
		}
		after = page[len(page)-1].Key
	}
}

func takeReport(d download, take func(Report) error) error {
	if d.err != nil {
		return d.err
	}
	var r Report
	if err := json.Unmarshal(d.data, &r); err != nil {
		return err
	}
	if r.Version != Version {
		return fmt.Errorf("it has format %d", r.Version)
	}
	return take(r)
}
