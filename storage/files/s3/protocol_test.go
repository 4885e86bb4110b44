package s3

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/test/bufconn"

	"github.com/querndb/quern/storage/files/filestest"
	"github.com/querndb/quern/storage/files/s3/s3test"
)

// before returns an endpoint that passes on to store the requests that refuse does not answer.
func before(t *testing.T, store *s3test.Store, refuse func(http.ResponseWriter, *http.Request) bool) string {
	direct, _ := url.Parse(store.Direct)
	proxy := httputil.NewSingleHostReverseProxy(direct)
	proxy.Transport = &http.Transport{DisableKeepAlives: true}
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !refuse(w, r) {
			proxy.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(front.Close)
	return front.URL
}

func answer(w http.ResponseWriter, status int, code string) bool {
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Error><Code>%s</Code></Error>", code)
	return true
}

func TestABucketIsFollowedToItsRegion(t *testing.T) {
	store := s3test.New(t)
	t.Setenv("AWS_REGION", "")
	t.Setenv("AWS_DEFAULT_REGION", "")
	for status, code := range map[int]string{http.StatusMovedPermanently: "PermanentRedirect", http.StatusBadRequest: "AuthorizationHeaderMalformed"} {
		for _, region := range []string{"", "us-west-2"} {
			var astray atomic.Int64
			s := connect(t, Settings{Region: region, Endpoint: before(t, store, func(w http.ResponseWriter, r *http.Request) bool {
				switch {
				case r.URL.Query().Has("location"): // which few users have the right to ask
					return answer(w, http.StatusForbidden, "AccessDenied")
				case strings.Contains(r.Header.Get("Authorization"), "/eu-north-1/"):
					return false
				}
				astray.Add(1)
				w.Header().Set("X-Amz-Bucket-Region", "eu-north-1")
				return answer(w, status, code)
			})})
			filestest.Put(t, s, store.Root+"/f", []byte(code))
			if got := string(filestest.Get(t, s, store.Root+"/f")); got != code || astray.Load() != 1 {
				t.Errorf("%s from region %q: read %q, after %d requests to the wrong region", code, region, got, astray.Load())
			}
		}
	}
}

func TestPassingFailuresWithStatus400AreRetried(t *testing.T) {
	store := s3test.New(t)
	for _, code := range []string{"RequestTimeout", "BadDigest", "IncompleteBody", "Throttling", "RequestLimitExceeded"} {
		var failed atomic.Bool
		s := connect(t, Settings{Endpoint: before(t, store, func(w http.ResponseWriter, _ *http.Request) bool {
			return !failed.Swap(true) && answer(w, http.StatusBadRequest, code)
		})})
		filestest.Put(t, s, store.Root+"/f", []byte(code))
	}
}

// A bucket with versions answers so while it passes over deleted keys.
func TestEmptyPagesAreNoStall(t *testing.T) {
	usual := storeTransport
	defer func() { storeTransport = usual }()
	for empty, finds := range map[int]bool{10: true, 1 << 30: false} {
		synctest.Test(t, func(t *testing.T) {
			listener := bufconn.Listen(1 << 16)
			server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				select {
				case <-time.After(usualTiming.stall / 3):
				case <-r.Context().Done():
				}
				if page, _ := strconv.Atoi(r.URL.Query().Get("continuation-token")); page < empty {
					fmt.Fprintf(w, "<ListBucketResult><IsTruncated>true</IsTruncated><NextContinuationToken>%d</NextContinuationToken></ListBucketResult>", page+1)
				} else {
					fmt.Fprint(w, "<ListBucketResult><Contents><Key>f</Key></Contents></ListBucketResult>")
				}
			})}
			go server.Serve(listener) //nolint:errcheck // it returns only when stopped
			defer server.Close()
			storeTransport = func() *http.Transport {
				return &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return listener.DialContext(ctx) }}
			}
			listed, err := connect(t, Settings{Endpoint: "http://127.0.0.1", Region: s3test.Region, Anonymous: true}).List(t.Context(), "s3://bucket")
			if finds != (len(listed) == 1) || finds != (err == nil) {
				t.Errorf("after %d empty pages: %v, %v", empty, listed, err)
			}
		})
	}
}
