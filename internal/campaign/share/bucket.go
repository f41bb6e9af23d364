package share

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/signer"

	"github.com/sieverw/sieverw/internal/base/limited"
)

// bucket is a store on an S3 server.
type bucket struct {
	client       *minio.Client
	name, prefix string
	options      minio.PutObjectOptions
}

// endpoint returns the server that AWS's variables name.
func endpoint() (*url.URL, error) {
	for _, variable := range []string{"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"} {
		given := os.Getenv(variable)
		if given == "" {
			continue
		}
		server, err := url.Parse(given)
		if err != nil || server.Host == "" {
			return nil, fmt.Errorf("%s is not a URL; write it as https://HOST:PORT", variable)
		}
		server.Path = strings.TrimRight(server.Path, "/")
		return server, nil
	}
	return &url.URL{Scheme: "https", Host: "s3.amazonaws.com"}, nil
}

// keysFor asks a metadata service only if the user said so: off a cloud that wastes time, and on one it may give unwanted rights.
func keysFor(a Access) *credentials.Credentials {
	const rolePatience = 5 * time.Second // the service is on the machine's own link
	if !a.InstanceRole {
		return credentials.NewChainCredentials([]credentials.Provider{&credentials.EnvAWS{}, &credentials.FileAWSCredentials{}})
	}
	role := &credentials.IAM{Region: region(), Client: &http.Client{Timeout: rolePatience}}
	container := cmp.Or(os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE"),
		os.Getenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"), os.Getenv("AWS_CONTAINER_CREDENTIALS_FULL_URI"))
	if container == "" { // a container's role has an address of its own
		role.Endpoint = strings.TrimRight(os.Getenv("AWS_EC2_METADATA_SERVICE_ENDPOINT"), "/")
	}
	return credentials.New(namedRole{role})
}

var errNoRole = errors.New("no credentials came from the instance role")

// namedRole keeps a failure of the metadata service from being taken for one of the store.
type namedRole struct{ *credentials.IAM }

func (r namedRole) RetrieveWithCredContext(c *credentials.CredContext) (credentials.Value, error) {
	keys, err := r.IAM.RetrieveWithCredContext(c)
	if err != nil {
		return keys, fmt.Errorf("%w: %w", errNoRole, err)
	}
	return keys, nil
}

func region() string { return cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION")) }

func openBucket(a Access) (*bucket, error) {
	const tries = 2 // the next trade tries again anyway
	name, prefix, _ := strings.Cut(strings.TrimPrefix(a.Address, "s3://"), "/")
	if strings.ContainsAny(name, ":@") {
		return nil, errors.New("an s3:// address holds only a bucket and a prefix; " +
			"put credentials in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and the server in AWS_ENDPOINT_URL")
	}
	b := &bucket{name: name, prefix: strings.TrimLeft(strings.TrimRight(prefix, "/")+"/", "/")}
	server, err := endpoint()
	if err != nil {
		return nil, err
	}
	options := &minio.Options{Creds: keysFor(a), Secure: server.Scheme != "http", Region: region(), MaxRetries: tries}
	transport, err := minio.DefaultTransport(options.Secure)
	if err != nil {
		return nil, err
	}
	transport.MaxIdleConnsPerHost = atOnce
	options.Transport = transport
	if server.Path != "" {
		options.Transport = underPath{server, options.Creds, transport}
		options.BucketLookup = minio.BucketLookupPath
		b.options.DisableContentSha256 = true // a body that is signed piece by piece could not be signed again
	}
	b.client, err = minio.New(server.Host, options)
	return b, err
}

// underPath serves an endpoint that has a path, which the client library does not. The signature covers the path,
// so each request is signed again.
type underPath struct {
	server *url.URL
	keys   *credentials.Credentials
	next   http.RoundTripper
}

var signedRegion = regexp.MustCompile(`Credential=.*/\d{8}/([^/]*)/s3/aws4_request`)

func (u underPath) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	if request.URL.RawPath != "" {
		request.URL.RawPath = (&url.URL{Path: u.server.Path}).EscapedPath() + request.URL.RawPath
	}
	request.URL.Path = u.server.Path + request.URL.Path
	if scope := signedRegion.FindStringSubmatch(request.Header.Get("Authorization")); scope != nil {
		keys, err := u.keys.GetWithContext(&credentials.CredContext{Context: request.Context()})
		if err != nil {
			return nil, err
		}
		request.Header.Del("Authorization")
		request = signer.SignV4(*request, keys.AccessKeyID, keys.SecretAccessKey, keys.SessionToken, scope[1])
	}
	return u.next.RoundTrip(request)
}

func (b *bucket) Put(ctx context.Context, key string, data []byte) error {
	_, err := b.client.PutObject(ctx, b.name, b.prefix+key, bytes.NewReader(data), int64(len(data)), b.options)
	return err
}

func (b *bucket) Get(ctx context.Context, key string, limit int64) ([]byte, error) {
	body, _, _, err := minio.Core{Client: b.client}.GetObject(ctx, b.name, b.prefix+key, minio.GetObjectOptions{})
	if minio.ToErrorResponse(err).Code == minio.NoSuchKey {
		return nil, fs.ErrNotExist
	}
	if err != nil {
		return nil, err
	}
	defer body.Close()
	data, err := io.ReadAll(io.LimitReader(body, limit+1))
	if int64(len(data)) > limit {
		return nil, &limited.Error{Path: key, Limit: limit}
	}
	return data, err
}

func (b *bucket) List(ctx context.Context, prefix, after string, most int) ([]Object, error) {
	options := minio.ListObjectsOptions{Prefix: b.prefix + prefix, Recursive: true, MaxKeys: most}
	if after != "" {
		options.StartAfter = b.prefix + after
	}
	var objects []Object
	for object := range b.client.ListObjectsIter(ctx, b.name, options) {
		if object.Err != nil {
			return nil, object.Err
		}
		objects = append(objects, Object{strings.TrimPrefix(object.Key, b.prefix), object.Size})
		if len(objects) == most {
			break
		}
	}
	return objects, ctx.Err() // a listing that is cut short just ends
}

// Advice says what to check after an error of a store.
func Advice(a Access, err error) string {
	code := minio.ToErrorResponse(err).Code
	switch {
	case !IsBucket(a.Address):
		return "check that the folder is mounted, and that you may write to it"
	case errors.Is(err, errNoRole):
		return "give the machine a role, or leave out --instance-role"
	case code == minio.NoSuchBucket:
		return "check the bucket's name"
	case code == "AuthorizationHeaderMalformed", code == "PermanentRedirect", code == "InvalidRegion":
		return "check AWS_REGION"
	case code == "RequestTimeTooSkewed":
		return "check this machine's clock"
	case minio.ToErrorResponse(err).StatusCode != http.StatusForbidden:
		return "check the server's address in AWS_ENDPOINT_URL, and the network"
	case a.InstanceRole:
		return "check that the role may list, read and write there"
	}
	return "check your credentials, or give --instance-role to use the machine's own"
}
