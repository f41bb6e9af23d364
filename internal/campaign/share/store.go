// Package share lets campaigns on different machines exchange inputs, indirect edges and findings through a store.
//
// News goes in bundles that are immutable and named by their content, so no one takes a lock.
// The only other objects are the workers' statuses, each of which has one writer.
package share

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/sieverw/sieverw/internal/base/atomicfile"
)

// Store holds objects by key.
type Store interface {
	Put(ctx context.Context, key string, data []byte) error
	Get(ctx context.Context, key string) ([]byte, error)
	// List returns, in order, the keys under a prefix that sort after another.
	List(ctx context.Context, prefix, after string) ([]string, error)
}

const maxObject = 256 << 20

// IsBucket reports whether an address is that of an S3 bucket.
func IsBucket(address string) bool { return strings.HasPrefix(address, "s3://") }

// Open opens a folder, or s3://BUCKET/PREFIX. The server and the credentials come from AWS's usual variables and files.
func Open(address string) (Store, error) {
	if !IsBucket(address) {
		return folder(address), nil
	}
	name, prefix, _ := strings.Cut(strings.TrimPrefix(address, "s3://"), "/")
	if strings.ContainsAny(name, ":@") {
		return nil, errors.New("an s3:// address holds only a bucket and a prefix; put credentials in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and the server in AWS_ENDPOINT_URL")
	}
	endpoint := &url.URL{Scheme: "https", Host: "s3.amazonaws.com"}
	if given := os.Getenv("AWS_ENDPOINT_URL"); given != "" {
		var err error
		if endpoint, err = url.Parse(given); err != nil || endpoint.Host == "" {
			return nil, errors.New("AWS_ENDPOINT_URL is not a URL; write it as https://HOST:PORT")
		}
	}
	keys := credentials.NewChainCredentials([]credentials.Provider{&credentials.EnvAWS{}, &credentials.FileAWSCredentials{}})
	client, err := minio.New(endpoint.Host, &minio.Options{Creds: keys, Secure: endpoint.Scheme != "http", Region: os.Getenv("AWS_REGION"), MaxRetries: 2})
	if prefix = strings.Trim(prefix, "/"); prefix != "" {
		prefix += "/"
	}
	return &bucket{client, name, prefix}, err
}

type bucket struct {
	client       *minio.Client
	name, prefix string
}

func (b *bucket) Put(ctx context.Context, key string, data []byte) error {
	_, err := b.client.PutObject(ctx, b.name, b.prefix+key, bytes.NewReader(data), int64(len(data)), minio.PutObjectOptions{})
	return err
}

func (b *bucket) Get(ctx context.Context, key string) ([]byte, error) {
	object, err := b.client.GetObject(ctx, b.name, b.prefix+key, minio.GetObjectOptions{})
	if err != nil {
		return nil, err
	}
	defer object.Close()
	return io.ReadAll(io.LimitReader(object, maxObject))
}

func (b *bucket) List(ctx context.Context, prefix, after string) ([]string, error) {
	options := minio.ListObjectsOptions{Prefix: b.prefix + prefix, Recursive: true}
	if after != "" {
		options.StartAfter = b.prefix + after
	}
	var keys []string
	for object := range b.client.ListObjectsIter(ctx, b.name, options) {
		if object.Err != nil {
			return nil, object.Err
		}
		keys = append(keys, strings.TrimPrefix(object.Key, b.prefix))
	}
	return keys, nil
}

type folder string

func (f folder) Put(_ context.Context, key string, data []byte) error {
	file := filepath.Join(string(f), key)
	if _, err := os.Stat(string(f)); err != nil {
		return err // an unmounted share must not be made anew on the local disk
	} else if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		return err
	}
	return atomicfile.Write(file, data, 0o644)
}

func (f folder) Get(_ context.Context, key string) ([]byte, error) {
	file, err := os.Open(filepath.Join(string(f), key))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxObject))
}

func (f folder) List(_ context.Context, prefix, after string) ([]string, error) {
	if _, err := os.Stat(string(f)); err != nil {
		return nil, err
	}
	var keys []string
	err := fs.WalkDir(os.DirFS(string(f)), path.Clean(prefix), func(key string, entry fs.DirEntry, err error) error {
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return fmt.Errorf("%s: %w", f, err)
		case entry.IsDir() && key+"/" < after && !strings.HasPrefix(after, key+"/"):
			return fs.SkipDir
		case entry.Type().IsRegular() && key > after && entry.Name()[0] != '.':
			keys = append(keys, key)
		}
		return nil
	})
	return keys, err
}
