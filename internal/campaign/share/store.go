// Package share lets campaigns on different machines exchange inputs, indirect edges and findings through a store.
//
// News goes in bundles that are immutable and named by their content, so no one takes a lock.
// The only other objects are the workers' statuses, each of which has one writer.
package share

import (
	"context"
	"errors"
	"io/fs"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sieverw/sieverw/internal/base/limited"
	"github.com/sieverw/sieverw/internal/base/parallel"
)

// Store holds objects by key. Goroutines may share it.
type Store interface {
	Put(ctx context.Context, key string, data []byte) error
	// Get gives a *limited.Error for an object over the limit, and fs.ErrNotExist for one that is gone.
	Get(ctx context.Context, key string, limit int64) ([]byte, error)
	// List returns, in order, the first few objects under a prefix whose keys sort after another.
	List(ctx context.Context, prefix, after string, most int) ([]Object, error)
}

// Object is an entry of a listing.
type Object struct {
	Key  string
	Size int64
}

// Access says how a store is reached.
type Access struct {
	Address string // a folder, or s3://BUCKET/PREFIX
	// InstanceRole takes the credentials from the role of the machine or container, and not from variables and files.
	InstanceRole bool
}

// IsBucket reports whether an address is that of an S3 bucket.
func IsBucket(address string) bool { return strings.HasPrefix(address, "s3://") }

// Open opens a store. It makes no request.
func Open(a Access) (Store, error) {
	if IsBucket(a.Address) {
		return openBucket(a)
	}
	return folder(a.Address), nil
}

const (
	// pageSize is the most keys that S3 lists at once.
	pageSize = 1000
	// portionSize is about how many bytes are fetched before any is used.
	portionSize = 32 << 20
	// atOnce is how many objects are fetched side by side. At 25 ms for each, 100,000 then take 40 seconds.
	atOnce = 64

	// A request may take requestPatience, and longer for its bytes at slowestLink a second.
	requestPatience = 20 * time.Second
	slowestLink     = 256 << 10
)

func patient(ctx context.Context, size int64) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, requestPatience+time.Duration(size/slowestLink)*time.Second)
}

func put(ctx context.Context, store Store, key string, data []byte) error {
	ctx, cancel := patient(ctx, int64(len(data)))
	defer cancel()
	return store.Put(ctx, key, data)
}

func listPage(ctx context.Context, store Store, prefix, after string) ([]Object, error) {
	ctx, cancel := patient(ctx, 0)
	defer cancel()
	return store.List(ctx, prefix, after, pageSize)
}

// download is an object, or why there is none.
type download struct {
	Object
	data []byte
	err  error
}

// isHopeless reports whether asking again would not help.
func (d download) isHopeless() bool {
	return errors.Is(d.err, fs.ErrNotExist) || errors.Is(d.err, fs.ErrPermission) || errors.As(d.err, new(*limited.Error))
}

// fetchPortion fetches the first objects of a list, side by side. The first failure that may pass ends the others, and is returned.
func fetchPortion(ctx context.Context, store Store, objects []Object, limit int64) ([]download, error) {
	var downloads []download
	var size int64
	for _, object := range objects {
		if size >= portionSize {
			break
		}
		d := download{Object: object}
		if object.Size > limit {
			d.err = &limited.Error{Path: object.Key, Limit: limit}
		} else {
			size += object.Size
		}
		downloads = append(downloads, d)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for i := range downloads {
		if d := &downloads[i]; d.err == nil {
			group.Go(func() error { return d.fetch(ctx, store, limit, size) })
		}
	}
	return downloads, group.Wait()
}

// fetch shares the link with so many bytes in all.
func (d *download) fetch(ctx context.Context, store Store, limit, together int64) error {
	ctx, cancel := patient(ctx, together)
	defer cancel()
	d.err = parallel.Catch(func() (err error) {
		if err := ctx.Err(); err != nil {
			return err
		}
		d.data, err = store.Get(ctx, d.Key, limit)
		return err
	})
	if d.isHopeless() {
		return nil
	}
	return d.err
}
