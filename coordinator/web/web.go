// Package web is the coordinator's page, and the JSON calls behind it. It is not a
// supported API, and neither are those calls: programs should read the system tables.
//
// It relies on package httpd to name the user and to keep other sites out.
package web

import (
	"embed"
	"encoding/json"
	"io/fs"
	"net/http"
	"sync/atomic"

	"github.com/querndb/quern/coordinator"
	"github.com/querndb/quern/coordinator/history"
	"github.com/querndb/quern/internal/httpd"
	"github.com/querndb/quern/internal/sqlerr"
)

//go:embed static
var embedded embed.FS

type site struct {
	c       *coordinator.Coordinator
	version string
	// scripts counts the requests of the SQL box that are running.
	scripts atomic.Int32
}

// New returns the site of c, which runs the given release.
func New(c *coordinator.Coordinator, version string) http.Handler {
	s := &site{c: c, version: version}
	static, _ := fs.Sub(embedded, "static") // it fails only on an invalid name
	routes := http.NewServeMux()
	routes.Handle("GET /", http.FileServerFS(static))
	routes.Handle("GET /api/overview", call(s.overview))
	routes.Handle("GET /api/queries/{id}", call(s.query))
	routes.Handle("POST /api/queries/{id}/cancel", call(s.cancel))
	routes.HandleFunc("POST /api/sql", s.sql)
	return routes
}

// A call answers a request with a value to be sent as JSON.
type call func(*http.Request) (any, error)

func (c call) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	value, err := c(r)
	if err != nil {
		refuse(w, err)
		return
	}
	reply(w, http.StatusOK, value)
}

func reply(w http.ResponseWriter, status int, value any) {
	body, err := json.Marshal(value)
	if err != nil {
		refuse(w, err)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(body) // a client that has left cannot be told
}

// A failure is an error as the page shows it.
type failure struct {
	SQLState sqlerr.Code `json:"sqlstate"`
	Message  string      `json:"message"`
	Hint     string      `json:"hint,omitempty"`
	// Position is a 1-based offset in bytes.
	Position int `json:"position,omitempty"`
}

func failureOf(err error) *failure {
	e := sqlerr.From(err)
	return &failure{SQLState: e.Code, Message: e.Message, Hint: e.Hint, Position: e.Position}
}

var statuses = map[sqlerr.Code]int{
	sqlerr.UndefinedObject:      http.StatusNotFound,
	sqlerr.ProtocolViolation:    http.StatusBadRequest,
	sqlerr.ProgramLimitExceeded: http.StatusRequestEntityTooLarge,
	sqlerr.ConfigurationLimit:   http.StatusTooManyRequests,
}

func refuse(w http.ResponseWriter, err error) {
	status, known := statuses[sqlerr.CodeOf(err)]
	if !known {
		status = http.StatusInternalServerError
	}
	reply(w, status, map[string]*failure{"error": failureOf(err)})
}

func viewerOf(r *http.Request) history.Viewer {
	user := httpd.UserOf(r.Context())
	return history.Viewer{User: user.Name, Admin: user.Admin}
}
