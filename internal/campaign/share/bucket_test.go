package share

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// mockS3 serves the bucket "bucket" on loopback, under a path. It takes only what was signed with its keys for its region.
type mockS3 struct {
	path, region, keyID, secret string

	mutex   sync.Mutex
	objects *memory
}

// newMockS3 also clears every variable that could lead to another server, or to real credentials.
func newMockS3(t testing.TB, path string) (mock *mockS3, address string) {
	for _, setting := range os.Environ() {
		if name, _, _ := strings.Cut(setting, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	mock = &mockS3{path: path, region: "far-north-1", keyID: "tester", secret: "secret", objects: newMemory()}
	server := httptest.NewServer(mock)
	t.Cleanup(server.Close)
	t.Setenv("AWS_ENDPOINT_URL", server.URL+path)
	t.Setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", server.URL+"/no-role")
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", os.DevNull)
	t.Setenv("AWS_CONFIG_FILE", os.DevNull)
	t.Setenv("AWS_DEFAULT_REGION", mock.region)
	t.Setenv("AWS_ACCESS_KEY_ID", mock.keyID)
	t.Setenv("AWS_SECRET_ACCESS_KEY", mock.secret)
	return mock, server.URL
}

var authorization = regexp.MustCompile(`Credential=(\w+)/([^,]+), ?SignedHeaders=([^,]+), ?Signature=(\w+)`)

// isSigned checks a signature of version 4 against the request as it arrived.
func (m *mockS3) isSigned(r *http.Request) bool {
	match := authorization.FindStringSubmatch(r.Header.Get("Authorization"))
	if match == nil || match[1] != m.keyID || !strings.Contains(match[2], m.region) {
		return false
	}
	r.Header.Set("Host", r.Host)
	lines := []string{r.Method, r.URL.EscapedPath(), strings.ReplaceAll(r.URL.Query().Encode(), "+", "%20")}
	for name := range strings.SplitSeq(match[3], ";") {
		lines = append(lines, name+":"+r.Header.Get(name))
	}
	lines = append(lines, "", match[3], r.Header.Get("X-Amz-Content-Sha256"))
	signed := []string{"AWS4-HMAC-SHA256", r.Header.Get("X-Amz-Date"), match[2], digest([]byte(strings.Join(lines, "\n")))}
	key := []byte("AWS4" + m.secret)
	for _, part := range append(strings.Split(match[2], "/"), strings.Join(signed, "\n")) {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(part))
		key = mac.Sum(nil)
	}
	return fmt.Sprintf("%x", key) == match[4]
}

var chunkHeader = regexp.MustCompile(`(\r\n)?\w+;chunk-signature=\w+\r\n(\r\n$)?`)

func (m *mockS3) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	refuse := func(status int, code string) {
		w.WriteHeader(status)
		fmt.Fprintf(w, "<Error><Code>%s</Code><Message>%[1]s</Message></Error>", code)
	}
	key, inBucket := strings.CutPrefix(r.URL.Path, m.path+"/bucket/")
	data, isThere := m.objects.objects[key]
	switch {
	case !inBucket:
		refuse(http.StatusNotFound, "NoSuchBucket")
	case !m.isSigned(r):
		refuse(http.StatusForbidden, "SignatureDoesNotMatch")
	case r.Method == http.MethodPut:
		body, _ := io.ReadAll(r.Body)
		_ = m.objects.Put(r.Context(), key, chunkHeader.ReplaceAll(body, nil))
	case key == "":
		objects, _ := m.objects.List(r.Context(), r.FormValue("prefix"), r.FormValue("start-after"), pageSize)
		fmt.Fprint(w, "<ListBucketResult>")
		for _, object := range objects {
			fmt.Fprintf(w, "<Contents><Key>%s</Key><Size>%d</Size></Contents>", object.Key, object.Size)
		}
		fmt.Fprint(w, "</ListBucketResult>")
	case isThere:
		w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
		_, _ = w.Write(data)
	default:
		refuse(http.StatusNotFound, "NoSuchKey")
	}
}

// passNews has one worker tell another something through a store, and returns the error of the first check.
func passNews(t *testing.T, a Access) error {
	t.Helper()
	store, err := Open(a)
	check(t, err)
	sender := NewClient(store, "a", "p", "r")
	if err := sender.Check(t.Context(), epoch); err != nil {
		return fmt.Errorf("%w; %s", err, Advice(a, err))
	}
	sender.Add(Bundle{Inputs: [][]byte{[]byte("news")}})
	exchange(t, sender, epoch)
	if news := exchange(t, NewClient(store, "b", "p", "r"), epoch); len(news) != 1 {
		t.Errorf("the news is %+v", news)
	}
	if _, err := store.Get(t.Context(), "absent", 1); !(download{err: err}).isHopeless() {
		t.Errorf("an absent object gave %v", err)
	}
	return nil
}

func expectError(t *testing.T, err error, pattern string) {
	t.Helper()
	if !regexp.MustCompile(pattern).MatchString(fmt.Sprint(err)) {
		t.Errorf("got %v, want %s", err, pattern)
	}
}

func TestEndpointWithAPath(t *testing.T) {
	for _, path := range []string{"", "/storage/v1/s3"} {
		_, address := newMockS3(t, path)
		t.Setenv("AWS_ENDPOINT_URL", address+"/another/service")
		t.Setenv("AWS_ENDPOINT_URL_S3", address+path+"/")
		check(t, passNews(t, Access{Address: "s3://bucket/a prefix/"}))
	}
}

func TestErrorsNameTheirCause(t *testing.T) {
	_, address := newMockS3(t, "")
	expectError(t, passNews(t, Access{Address: "s3://absent"}), "check the bucket's name$")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "wrong")
	expectError(t, passNews(t, Access{Address: "s3://bucket"}), "check your credentials")

	hangsUp := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer hangsUp.Close()
	t.Setenv("AWS_ENDPOINT_URL", hangsUp.URL)
	expectError(t, passNews(t, Access{Address: "s3://bucket"}), "check the server's address")

	t.Setenv("AWS_ENDPOINT_URL_S3", strings.TrimPrefix(address, "http://"))
	_, err := Open(Access{Address: "s3://bucket"})
	expectError(t, err, "^AWS_ENDPOINT_URL_S3 is not a URL")
}

func TestInstanceRoleOnlyWhenAsked(t *testing.T) {
	mock, _ := newMockS3(t, "/s3")
	mock.keyID, mock.secret = "role", "passing"
	expectError(t, passNews(t, Access{Address: "s3://bucket", InstanceRole: true}),
		"no credentials came from the instance role")

	var asked atomic.Int32
	metadata := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked.Add(1)
		fmt.Fprint(w, map[string]string{
			"/latest/api/token":                           "token",
			"/latest/meta-data/iam/security-credentials/": "fuzzer",
			"/latest/meta-data/iam/security-credentials/fuzzer": `{"Code": "Success", "AccessKeyId": "role",
				"SecretAccessKey": "passing", "Token": "session", "Expiration": "2999-01-01T00:00:00Z"}`,
		}[r.URL.Path])
	}))
	defer metadata.Close()
	t.Setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", metadata.URL)
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	expectError(t, passNews(t, Access{Address: "s3://bucket"}), "give --instance-role")
	if asked.Load() != 0 {
		t.Error("the role was asked for with no flag")
	}
	check(t, passNews(t, Access{Address: "s3://bucket", InstanceRole: true}))
}

// BenchmarkJoin joins a store of 100,000 bundles whose server takes 25 ms for each request.
func BenchmarkJoin(b *testing.B) {
	const bundles, delay = 100_000, 25 * time.Millisecond
	mock, _ := newMockS3(b, "")
	fill(b, mock.objects, bundles, 100)
	slow := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(delay)
		mock.ServeHTTP(w, r)
	}))
	defer slow.Close()
	b.Setenv("AWS_ENDPOINT_URL", slow.URL)
	store, err := Open(Access{Address: "s3://bucket"})
	check(b, err)
	for b.Loop() {
		if news := exchange(b, NewClient(store, "late", "p", "r"), epoch); len(news) != bundles {
			b.Fatalf("%d bundles came", len(news))
		}
	}
	b.ReportMetric(float64(b.N)*(bundles*delay).Seconds()/b.Elapsed().Seconds(), "×one-at-a-time")
}
