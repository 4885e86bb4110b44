package web

import (
	"net/http"

	"github.com/querndb/quern/coordinator"
	"github.com/querndb/quern/coordinator/access"
	"github.com/querndb/quern/internal/httpd"
)

// Login returns the httpd.Config.Login of a coordinator's port. A browser asks for the
// name and password itself, and sends them with each request.
func Login(c *coordinator.Coordinator) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			user, err := c.Gate().Header(access.Login{Door: "http", Peer: r.RemoteAddr}, r.Header.Get("Authorization"))
			if err != nil {
				w.Header().Set("WWW-Authenticate", `Basic realm="Quern", charset="UTF-8"`)
				http.Error(w, err.Error(), http.StatusUnauthorized)
				return
			}
			known := httpd.User{Name: user.Name, Admin: c.IsSuperuser(user), Identity: user}
			next.ServeHTTP(w, r.WithContext(httpd.WithUser(r.Context(), known)))
		})
	}
}
