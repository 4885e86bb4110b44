// Package s3test gives tests an object store on loopback, behind a proxy that injects
// faults. It is not a supported API.
package s3test

import (
	"crypto/rand"
	"fmt"
	"io"
	"maps"
	mathrand "math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
)

// EndpointVariable names a real store, which has the bucket and accepts the keys below.
// Without it a test gets a store in memory, which checks no signature.
const EndpointVariable = "QUERN_TEST_S3"

// What every test's store has.
const (
	Bucket    = "quern-test"
	Region    = "us-east-1"
	AccessKey = "QUERNTESTACCESSKEY"
	SecretKey = "quern-test-secret-key"
)

// A Fault is what the proxy does to one request.
type Fault int

// The faults.
const (
	Pass        Fault = iota
	Unavailable       // status 503
	Deny              // status 403, with a message that repeats the keys
	DropRequest       // the connection breaks before the store has the request
	DropReply         // it breaks after the store has answered
	CutShort          // it breaks halfway through the reply's body
)

// A Rule chooses the fault for a request. It delays the request by blocking, and runs
// concurrently.
type Rule func(*http.Request) Fault

// Sometimes returns a Rule that fails a share of the requests, in every passing way.
func Sometimes(share float64) Rule {
	var mu sync.Mutex
	random := mathrand.New(mathrand.NewPCG(1, 2))
	return func(*http.Request) Fault {
		mu.Lock()
		defer mu.Unlock()
		if random.Float64() >= share {
			return Pass
		}
		return []Fault{Unavailable, DropRequest, DropReply, CutShort, CutShort}[random.IntN(5)]
	}
}

// A Store is an object store as one test sees it.
type Store struct {
	// Endpoint is the proxy, and Direct the store itself.
	Endpoint, Direct string
	// Root is a folder that no other test uses.
	Root string
	// Requests, Faults and the Bytes of replies count what passed the proxy.
	Requests, Faults, Bytes atomic.Int64

	rule      atomic.Pointer[Rule]
	transport *http.Transport
}

// IsReal reports whether EndpointVariable names a store.
func IsReal() bool { return os.Getenv(EndpointVariable) != "" }

// New returns a store until the test ends. It also points the environment's settings at
// the proxy, so that neither the test nor its child processes reach any other.
func New(t testing.TB) *Store {
	s := &Store{
		Direct: os.Getenv(EndpointVariable), Root: "s3://" + Bucket + "/" + strings.ToLower(rand.Text()),
		transport: &http.Transport{MaxIdleConnsPerHost: 256, DisableCompression: true},
	}
	if !IsReal() {
		backend := s3mem.New()
		if err := backend.CreateBucket(Bucket); err != nil {
			t.Fatal(err)
		}
		fake := httptest.NewServer(gofakes3.New(backend).Server())
		t.Cleanup(fake.Close)
		s.Direct = fake.URL
	}
	proxy := httptest.NewServer(http.HandlerFunc(s.serve))
	t.Cleanup(proxy.Close)
	t.Cleanup(s.transport.CloseIdleConnections)
	s.Endpoint = proxy.URL
	none := filepath.Join(t.TempDir(), "none")
	for name, value := range map[string]string{
		"AWS_ENDPOINT_URL_S3": s.Endpoint, "AWS_REGION": Region, "AWS_ACCESS_KEY_ID": AccessKey, "AWS_SECRET_ACCESS_KEY": SecretKey,
		"AWS_SESSION_TOKEN": "", "QUERN_LOCATIONS": "",
		"AWS_CONFIG_FILE": none, "AWS_SHARED_CREDENTIALS_FILE": none,
	} {
		t.Setenv(name, value)
	}
	return s
}

// Inject applies a rule from now on. With nil every request passes.
func (s *Store) Inject(rule Rule) { s.rule.Store(&rule) }

func (s *Store) serve(w http.ResponseWriter, r *http.Request) {
	s.Requests.Add(1)
	fault := Pass
	if rule := s.rule.Load(); rule != nil && *rule != nil {
		fault = (*rule)(r)
	}
	if fault != Pass {
		s.Faults.Add(1)
	}
	switch fault {
	case Unavailable:
		refuse(w, http.StatusServiceUnavailable, "SlowDown", "Reduce your request rate.")
	case Deny:
		refuse(w, http.StatusForbidden, "AccessDenied", "Not for "+AccessKey+" with "+SecretKey)
	case DropRequest:
		panic(http.ErrAbortHandler)
	default:
		s.forward(w, r, fault)
	}
}

func refuse(w http.ResponseWriter, status int, code, message string) {
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Error><Code>%s</Code><Message>%s</Message></Error>", code, message)
}

// forward keeps the Host header, which the signature covers.
func (s *Store) forward(w http.ResponseWriter, r *http.Request, fault Fault) {
	onward := r.Clone(r.Context())
	onward.RequestURI, onward.URL.Scheme, onward.URL.Host = "", "http", strings.TrimPrefix(s.Direct, "http://")
	reply, err := s.transport.RoundTrip(onward)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	defer func() { _ = reply.Body.Close() }()
	if fault == DropReply {
		panic(http.ErrAbortHandler)
	}
	maps.Copy(w.Header(), reply.Header)
	w.WriteHeader(reply.StatusCode)
	var body io.Reader = reply.Body
	if fault == CutShort {
		body = io.LimitReader(body, max(reply.ContentLength/2, 0))
	}
	n, err := io.Copy(w, body)
	if s.Bytes.Add(n); err != nil || fault == CutShort {
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	}
}
