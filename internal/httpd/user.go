package httpd

import (
	"context"
	"net/http"
)

// A User is who made a request.
type User struct {
	Name string
	// Admin may see and cancel everyone's queries, and profile the process.
	Admin bool
	// Identity is whatever the login wants to pass to the site.
	Identity any
}

// DefaultUser makes every request to a port that has no login.
var DefaultUser = User{Name: "quern", Admin: true}

type userKey struct{}

// WithUser is how a login names the user to the handlers behind it.
func WithUser(ctx context.Context, user User) context.Context {
	return context.WithValue(ctx, userKey{}, user)
}

// UserOf returns the user of a request, or one with no name and no rights.
func UserOf(ctx context.Context) User {
	user, _ := ctx.Value(userKey{}).(User)
	return user
}

func asDefaultUser(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		next.ServeHTTP(w, r.WithContext(WithUser(r.Context(), DefaultUser)))
	})
}

func adminsOnly(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !UserOf(r.Context()).Admin {
			http.Error(w, "this is for administrators only", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}
