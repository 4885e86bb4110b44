package access

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"maps"
	"strings"
	"time"

	"github.com/querndb/quern/internal/scram"
	"github.com/querndb/quern/internal/sqlerr"
)

const (
	// TokenLife is how long a bearer token lasts after its last use.
	TokenLife = 12 * time.Hour
	// MaxTokens bounds the tokens of one user. Past it, the least recently used ends.
	MaxTokens = 1024
)

// A tokenKey is the hash of a token, so that a lookup's time tells nothing of it.
type tokenKey [sha256.Size]byte

// A token stands for a login, until the role's password changes.
type token struct {
	user     User
	password *scram.Verifier
	used     time.Time
}

// Header admits a request by its Authorization header, which is "", Basic with a name
// and password, or Bearer with a token. login.User is ignored.
func (g *Gate) Header(login Login, authorization string) (User, error) {
	scheme, credentials, _ := strings.Cut(authorization, " ")
	login.User = ""
	switch strings.ToLower(scheme) {
	case "basic":
		// Flight's clients leave the padding out.
		pair, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(credentials, "="))
		if name, password, ok := strings.Cut(string(pair), ":"); ok && err == nil {
			login.User = name
			return g.Password(login, password)
		}
	case "bearer":
		if user, ok := g.redeem(credentials); ok {
			return user, nil
		}
	case "":
		if user, ok := g.Trusted(login); ok {
			return user, nil
		}
		// Every browser starts so, and it is no attempt to log in.
		return User{}, sqlerr.New(sqlerr.InvalidAuthorization, "a user name and a password are required")
	}
	g.config.Log.Warn("refused a login", "door", login.Door, "peer", login.Peer, "reason", "malformed credentials, or an unknown token")
	return User{}, sqlerr.New(sqlerr.InvalidAuthorization, "the credentials are malformed or have expired").WithHint("Log in again.")
}

// Token returns a bearer token for a user who has just been admitted.
func (g *Gate) Token(user User) string {
	text, now := rand.Text(), g.config.Now()
	g.mu.Lock()
	defer g.mu.Unlock()
	var oldest tokenKey
	held := 0
	for key, t := range g.tokens {
		if now.Sub(t.used) > TokenLife {
			delete(g.tokens, key)
		} else if t.user == user {
			if held++; held == 1 || t.used.Before(g.tokens[oldest].used) {
				oldest = key
			}
		}
	}
	if held >= MaxTokens {
		delete(g.tokens, oldest)
	}
	g.tokens[sha256.Sum256([]byte(text))] = &token{user: user, password: g.config.Policy().Roles[user.Name].Password, used: now}
	return text
}

func (g *Gate) redeem(text string) (User, bool) {
	now := g.config.Now()
	g.mu.Lock()
	defer g.mu.Unlock()
	t := g.tokens[sha256.Sum256([]byte(text))]
	if t == nil || now.Sub(t.used) > TokenLife {
		return User{}, false
	}
	role := g.config.Policy().Roles[t.user.Name]
	if role.ID != t.user.id || !role.Login || role.Password != t.password || role.expired(now) {
		return User{}, false
	}
	if _, trusted := g.Trusted(Login{User: t.user.Name}); t.password == nil && !trusted {
		return User{}, false
	}
	t.used = now
	return t.user, true
}

// Forget ends the tokens of a role and of its members; Public means every token.
func (g *Gate) Forget(role string) {
	p := g.config.Policy()
	g.mu.Lock()
	defer g.mu.Unlock()
	maps.DeleteFunc(g.tokens, func(_ tokenKey, t *token) bool { return p.Rights(t.user.Name).isMember(role) })
}
