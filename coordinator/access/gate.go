package access

import (
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/querndb/quern/internal/scram"
	"github.com/querndb/quern/internal/sqlerr"
)

// MaxNameBytes is where SQL cuts a name, so no role has a longer one.
const MaxNameBytes = 63

// A Login is someone's claim to be a user.
type Login struct {
	// Door names the protocol, for the log.
	Door string
	// Peer is the client's HOST:PORT.
	Peer string
	// User is "" for Admin.
	User string
}

func (l Login) name() string {
	if l.User == "" {
		return Admin
	}
	return l.User[:min(len(l.User), MaxNameBytes+1)]
}

// GateConfig sets up a Gate.
type GateConfig struct {
	// Policy returns the current one.
	Policy func() *Policy
	// AlwaysAsk trusts no one, even while Admin has no password.
	AlwaysAsk bool
	Log       *slog.Logger
	// Now is the clock.
	Now func() time.Time
}

// A Gate checks the logins of every front door. It logs those that fail, limits their
// rate, and gives all of them one error. It is safe for concurrent use.
type Gate struct {
	config   GateConfig
	failures throttle

	mu     sync.Mutex
	tokens map[tokenKey]*token
}

// NewGate returns a gate that has seen no login.
func NewGate(config GateConfig) *Gate {
	return &Gate{config: config, tokens: make(map[tokenKey]*token)}
}

// Trusted returns the user if the login needs no password: neither its role nor Admin
// has one. While Admin is the only role, it answers to any name.
func (g *Gate) Trusted(login Login) (User, bool) {
	p, name := g.config.Policy(), login.name()
	if g.config.AlwaysAsk || p.Roles[Admin].Password != nil {
		return User{}, false
	}
	if p.NextID == firstID {
		return AdminUser(), true
	}
	if role := p.Roles[name]; role.Login && role.Password == nil {
		return User{Name: name, id: role.ID}, true
	}
	return User{}, false
}

// Password admits a login that is Trusted, or that gives its role's password.
func (g *Gate) Password(login Login, password string) (User, error) {
	if user, ok := g.Trusted(login); ok {
		return user, nil
	}
	if g.failures.exhausted(login, g.config.Now()) {
		return User{}, g.tooMany(login)
	}
	verifier := g.verifier(login)
	return g.decide(login, verifier, verifier.Matches(password))
}

// verifier returns a decoy if the role has none, so that every login takes the same
// steps and the same time.
func (g *Gate) verifier(login Login) *scram.Verifier {
	p := g.config.Policy()
	decoy := scram.Decoy([]byte(p.Secret), login.name())
	if actual := p.Roles[login.name()].Password; actual != nil {
		return actual
	}
	return decoy
}

// decide ends a login whose password has been compared with verifier.
func (g *Gate) decide(login Login, verifier *scram.Verifier, matched bool) (User, error) {
	name, now := login.name(), g.config.Now()
	role, exists := g.config.Policy().Roles[name]
	var reason string
	switch {
	case !exists:
		reason = "no such role"
	case role.Password == nil:
		reason = "the role has no password"
	case !matched || role.Password != verifier:
		reason = "wrong password"
	case !role.Login:
		reason = "the role may not log in"
	case role.expired(now):
		reason = "the password has expired"
	}
	if !g.failures.record(login, now, reason != "") {
		return User{}, g.tooMany(login)
	}
	if reason != "" {
		g.logRefusal(login, reason)
		return User{}, sqlerr.New(sqlerr.InvalidPassword, "password authentication failed for user %q", name)
	}
	return User{Name: name, id: role.ID}, nil
}

func (r Role) expired(now time.Time) bool {
	return r.ValidUntil != nil && now.UnixMicro() > *r.ValidUntil
}

func (g *Gate) tooMany(login Login) error {
	g.logRefusal(login, "too many failures")
	return sqlerr.New(sqlerr.InvalidAuthorization, "too many failed logins").WithHint("Wait %v, and try again.", UserFailureInterval)
}

func (g *Gate) logRefusal(login Login, reason string) {
	g.config.Log.Warn("refused a login", "door", login.Door, "peer", login.Peer, "user", login.name(), "reason", reason)
}

// A Proof is a login by SCRAM, in which the password does not travel.
type Proof struct {
	gate     *Gate
	login    Login
	verifier *scram.Verifier
	exchange *scram.Exchange
}

// SCRAM begins a login that is not Trusted. endPoint is from certs.EndPoint if the
// connection has TLS, and otherwise nil.
func (g *Gate) SCRAM(login Login, endPoint []byte) *Proof {
	verifier := g.verifier(login)
	return &Proof{gate: g, login: login, verifier: verifier, exchange: scram.NewExchange(verifier, endPoint)}
}

// Mechanisms lists the SASL mechanisms to offer.
func (p *Proof) Mechanisms() []string { return p.exchange.Mechanisms() }

// Challenge answers the client's first message.
func (p *Proof) Challenge(mechanism string, message []byte) ([]byte, error) {
	challenge, err := p.exchange.Challenge(mechanism, message)
	if err != nil {
		return nil, p.violation(err)
	}
	return challenge, nil
}

// Finish checks the client's final message, and returns the server's.
func (p *Proof) Finish(message []byte) (User, []byte, error) {
	reply, err := p.exchange.Verify(message)
	if err != nil && !errors.Is(err, scram.ErrWrongProof) {
		return User{}, nil, p.violation(err)
	}
	user, err := p.gate.decide(p.login, p.verifier, err == nil)
	if err != nil {
		return User{}, nil, err
	}
	return user, reply, nil
}

func (p *Proof) violation(err error) error {
	p.gate.logRefusal(p.login, err.Error())
	return sqlerr.New(sqlerr.ProtocolViolation, "%w", err)
}
