package httpd

import (
	"fmt"
	"net/http"
	"net/http/pprof"
	"strconv"
)

// MaxProfileSeconds bounds a profile or an execution trace.
const MaxProfileSeconds = 300

// profiles serves the routes of "go tool pprof", but for the command line, which may
// hold a secret.
func profiles() http.Handler {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /debug/pprof/", pprof.Index)
	routes.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
	routes.HandleFunc("GET /debug/pprof/trace", pprof.Trace)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if seconds, _ := strconv.ParseFloat(r.FormValue("seconds"), 64); !(seconds <= MaxProfileSeconds) {
			http.Error(w, fmt.Sprintf("a profile lasts at most %d seconds", MaxProfileSeconds), http.StatusBadRequest)
			return
		}
		routes.ServeHTTP(w, r)
	})
}
