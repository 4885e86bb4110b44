package httpd

import (
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// whoAmI reads the request, and names its user.
var whoAmI = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
	if _, err := io.Copy(io.Discard, r.Body); err != nil {
		http.Error(w, err.Error(), http.StatusRequestEntityTooLarge)
		return
	}
	_, _ = io.WriteString(w, UserOf(r.Context()).Name)
})

func ask(config Config, method, url, body string, header ...string) *httptest.ResponseRecorder {
	request, response := httptest.NewRequest(method, url, strings.NewReader(body)), httptest.NewRecorder()
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	config.Site, config.Log = whoAmI, slog.New(slog.DiscardHandler)
	handler(config).ServeHTTP(response, request)
	return response
}

func TestOtherSitesAndNamesAreRefused(t *testing.T) {
	const site, mode = "Sec-Fetch-Site", "Sec-Fetch-Mode"
	for _, c := range []struct {
		want        int
		method, url string
		header      []string
	}{
		{200, "GET", "http://localhost:1/", nil},
		{200, "GET", "http://[::1]:1/x", nil},
		{200, "GET", "http://QUERN.test.:1/x", nil},
		{421, "GET", "http://other.test/", nil},
		{421, "GET", "http://localhost.other.test/debug/pprof/", nil},
		{421, "POST", "http://127.0.0.1.other.test/", []string{site, "same-origin"}},
		{200, "GET", "http://other.test/healthz", nil},
		{200, "POST", "http://localhost/x", []string{site, "same-origin"}},
		{200, "POST", "http://localhost/x", []string{"Origin", "http://localhost"}},
		{403, "POST", "http://localhost/x", []string{"Origin", "http://localhost:2"}},
		{403, "POST", "http://localhost/x", []string{"Origin", "null"}},
		{403, "POST", "http://localhost/", []string{site, "cross-site", mode, "navigate"}},
		{200, "GET", "http://localhost/", []string{site, "cross-site", mode, "navigate"}},
		{403, "GET", "http://localhost/x", []string{site, "same-site", mode, "no-cors"}},
		{403, "GET", "http://localhost/debug/pprof/profile", []string{site, "cross-site", mode, "navigate"}},
		{400, "GET", "http://localhost/debug/pprof/profile?seconds=301", nil},
		{404, "GET", "http://localhost/debug/pprof/cmdline", nil},
	} {
		response := ask(Config{Hosts: []string{"", "quern.test"}}, c.method, c.url, "", c.header...)
		if response.Code != c.want || response.Header().Get("Content-Security-Policy") == "" {
			t.Errorf("%s %s %v: got %d with %v, want %d", c.method, c.url, c.header, response.Code, response.Header(), c.want)
		}
	}
}

func TestALoginCoversAllButTheProbes(t *testing.T) {
	metrics, err := NewMetrics("v1")
	if err != nil {
		t.Fatal(err)
	}
	config := Config{Metrics: metrics, Ready: func() error { return errors.New("not yet") }, Login: func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if name := r.Header.Get("User"); name == "" {
				w.WriteHeader(http.StatusUnauthorized)
			} else {
				next.ServeHTTP(w, r.WithContext(WithUser(r.Context(), User{Name: name, Admin: name == "root"})))
			}
		})
	}}
	for _, c := range []struct {
		user, path string
		want       int
		text       string
	}{
		{"", "/healthz", 200, "ok"}, {"", "/readyz", 503, "not yet"},
		{"", "/", 401, ""}, {"", "/metrics", 401, ""}, {"", "/debug/pprof/heap", 401, ""},
		{"ann", "/", 200, "ann"}, {"ann", "/metrics", 200, `quern_build_info{version="v1"} 1`},
		{"ann", "/debug/pprof/", 403, "administrators"}, {"root", "/debug/pprof/", 200, "goroutine"},
	} {
		if got := ask(config, "GET", "http://localhost"+c.path, "", "User", c.user); got.Code != c.want || !strings.Contains(got.Body.String(), c.text) {
			t.Errorf("%s as %q: got %d %q", c.path, c.user, got.Code, got.Body)
		}
	}
}

func TestALargeBodyIsCutOff(t *testing.T) {
	for size, want := range map[int]int{MaxBodyBytes: 200, MaxBodyBytes + 1: 413} {
		if got := ask(Config{}, "POST", "http://localhost/", strings.Repeat("x", size)); got.Code != want {
			t.Errorf("%d bytes: got %d, want %d", size, got.Code, want)
		}
	}
}

// onePipe is a listener with one connection, so that a test can run on a fake clock.
type onePipe struct {
	net.Conn
	taken  atomic.Bool
	closed chan struct{}
}

func (p *onePipe) Accept() (net.Conn, error) {
	if !p.taken.Swap(true) {
		return p.Conn, nil
	}
	<-p.closed
	return nil, net.ErrClosed
}

func (p *onePipe) Addr() net.Addr { return p.LocalAddr() }

func (p *onePipe) Close() error {
	close(p.closed)
	return nil
}

func TestStalledClientsAreDropped(t *testing.T) {
	for sent, limit := range map[string]time.Duration{
		"GET / HTTP/1.1\r\nHost: loc":                                         HeaderTimeout,
		"POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\nhalf": ReadTimeout,
		"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n":                           IdleTimeout,
	} {
		synctest.Test(t, func(t *testing.T) {
			client, accepted := net.Pipe()
			defer Serve(&onePipe{Conn: accepted, closed: make(chan struct{})}, Config{Site: whoAmI}).Close()
			start := time.Now()
			_, _ = io.WriteString(client, sent)
			_, _ = io.Copy(io.Discard, client)
			if waited := time.Since(start); waited < limit || waited > limit+time.Second {
				t.Errorf("after %q the connection lasted %v, want %v", sent, waited, limit)
			}
		})
	}
}
