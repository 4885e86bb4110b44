package httpd

import (
	"log/slog"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// guard keeps other sites from using a visitor's browser to reach the port.
func guard(hosts []string, log *slog.Logger, next http.Handler) http.Handler {
	var origins http.CrossOriginProtection
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case !knownHost(r.Host, hosts):
			log.Warn("refused a request for an unknown host", "host", clip(r.Host), "client", r.RemoteAddr)
			http.Error(w, "this server does not go by that name: add it with --http-host", http.StatusMisdirectedRequest)
		case origins.Check(r) != nil || readByAnotherSite(r):
			log.Warn("refused a request from another site", "origin", clip(r.Header.Get("Origin")), "client", r.RemoteAddr)
			http.Error(w, "requests from other sites are refused", http.StatusForbidden)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// knownHost defeats DNS rebinding, in which a stranger's name comes to mean our
// address. The browser then sees one origin, but still sends the stranger's name.
func knownHost(authority string, hosts []string) bool {
	name := strings.TrimSuffix((&url.URL{Host: authority}).Hostname(), ".")
	if _, err := netip.ParseAddr(name); err == nil {
		return true
	}
	same := func(host string) bool { return name != "" && strings.EqualFold(host, name) }
	return same("localhost") || slices.ContainsFunc(hosts, same)
}

// readByAnotherSite covers GET, which CrossOriginProtection allows, and which can start
// a CPU profile. Only a link to the front page may cross sites.
func readByAnotherSite(r *http.Request) bool {
	switch r.Header.Get("Sec-Fetch-Site") {
	case "", "none", "same-origin":
		return false
	}
	return r.URL.Path != "/" || r.Header.Get("Sec-Fetch-Mode") != "navigate"
}

func clip(text string) string {
	const mostBytes = 256
	return text[:min(len(text), mostBytes)]
}

// contentPolicy lets a page load only our own files, and turn no string into markup.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

func withSafeHeaders(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}
