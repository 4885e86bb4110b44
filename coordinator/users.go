package coordinator

import (
	"context"

	"github.com/querndb/quern/coordinator/access"
	"github.com/querndb/quern/internal/scram"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/planner"
)

// Gate returns what every front door asks before it opens a session.
func (c *Coordinator) Gate() *access.Gate { return c.gate }

// NewSessionAs is NewSession for a user whom the Gate has admitted.
func (c *Coordinator) NewSessionAs(user access.User) *Session {
	s := c.NewSession()
	s.user = user
	return s
}

// IsSuperuser reports whether user is one now.
func (c *Coordinator) IsSuperuser(user access.User) bool {
	rights, err := c.catalog.Policy().RightsOf(user)
	return err == nil && rights.Superuser
}

// User returns who the session belongs to.
func (s *Session) User() access.User { return s.user }

// IsSuperuser reports whether the session's user is one now.
func (s *Session) IsSuperuser() bool { return s.c.IsSuperuser(s.user) }

func (s *Session) logRefusal(err error) {
	if code := sqlerr.CodeOf(err); code == sqlerr.InsufficientPrivilege || code == sqlerr.InvalidAuthorization {
		s.c.config.Log.Warn("refused a statement", "user", s.user.Name, "cause", err)
	}
}

// ForgetLogins ends the bearer tokens of a role and of its members.
func (c *Coordinator) ForgetLogins(_ context.Context, role string) error {
	c.gate.Forget(role)
	return nil
}

// secure gives access.Admin its first password, and makes sure that someone can log in.
func (c *Coordinator) secure() error {
	switch {
	case c.catalog.Policy().Roles[access.Admin].Password != nil:
		return nil
	case c.config.FirstPassword == "" && c.config.AlwaysAsk:
		return sqlerr.New(sqlerr.InvalidAuthorization, "a port is open beyond loopback, and the user %s has no password", access.Admin).
			WithHint("Give the first one with --password-file.")
	case c.config.FirstPassword == "":
		return nil
	}
	verifier, err := scram.NewVerifier(c.config.FirstPassword)
	if err != nil {
		return sqlerr.New(sqlerr.InvalidParameterValue, "%w", err)
	}
	change, err := c.catalog.Check(c.alive, access.AdminUser(), &planner.DefineRole{Name: access.Admin, Password: &verifier}, nil)
	if err != nil {
		return err
	}
	return change.Apply(c.alive)
}
