package coordinator

import "github.com/querndb/quern/coordinator/access"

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
