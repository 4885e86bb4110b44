package access

import (
	"encoding/base64"
	"fmt"
	"log/slog"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/querndb/quern/internal/scram"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/planner"
)

// A fixture is a gate with a clock that the test moves.
type fixture struct {
	*Gate
	t      *testing.T
	policy *Policy
	now    time.Time
	log    strings.Builder
}

func newFixture(t *testing.T, statements ...string) *fixture {
	f := &fixture{t: t, policy: NewPolicy(), now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)}
	f.Gate = NewGate(GateConfig{Policy: func() *Policy { return f.policy }, Now: func() time.Time { return f.now }, Log: slog.New(slog.NewTextHandler(&f.log, nil))})
	f.apply(statements...)
	return f
}

func (f *fixture) apply(statements ...string) {
	f.t.Helper()
	for _, sql := range statements {
		parsed, err := planner.Parse(sql)
		if err != nil {
			f.t.Fatal(err)
		}
		command, err := planner.Bind(f.t.Context(), parsed[0], nil, planner.Session{})
		f.policy = f.policy.Clone()
		switch command := command.(type) {
		case *planner.DefineRole:
			err = f.policy.DefineRole(f.policy.Rights(Admin), command)
		case *planner.DropRole:
			err = f.policy.DropRole(f.policy.Rights(Admin), command)
		}
		if err != nil {
			f.t.Fatalf("%s: %v", sql, err)
		}
	}
}

// expect wants the name of the user who is admitted, or a SQLSTATE.
func (f *fixture) expect(peer, header, want string) {
	f.t.Helper()
	if user, err := f.Header(Login{Peer: peer}, header); user.Name+string(sqlerr.CodeOf(err)) != want {
		f.t.Errorf("%q from %s: got %q and %v, want %s", header, peer, user.Name, err, want)
	}
}

func basic(name, password string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(name+":"+password))
}

const here = "127.0.0.1:1"

func TestWhoNeedsAPassword(t *testing.T) {
	f := newFixture(t)
	f.expect(here, "", Admin)
	f.expect(here, basic("anyone", ""), Admin)

	f.apply("CREATE USER ann PASSWORD 'a:b'", "CREATE USER bob", "CREATE ROLE staff")
	for header, want := range map[string]string{
		"": Admin, basic("bob", ""): "bob", basic("ann", "a:b"): "ann",
		basic("ann", ""): "28P01", basic("anyone", ""): "28P01", basic("staff", ""): "28P01", "Basic !": "28000", "Bearer x": "28000",
	} {
		f.expect(here, header, want)
	}
	f.config.AlwaysAsk = true
	f.expect(here, "", "28000")
	f.config.AlwaysAsk = false

	f.apply("ALTER USER quern PASSWORD 'q'")
	for header, want := range map[string]string{"": "28000", basic("bob", ""): "28P01", basic("", "q"): Admin, basic("quern", "q"): Admin} {
		f.expect(here, header, want)
	}
}

func TestEveryRefusalLooksTheSame(t *testing.T) {
	f := newFixture(t, "ALTER USER quern PASSWORD 'q'", "CREATE USER wrong PASSWORD 'other'", "CREATE USER unset",
		"CREATE ROLE barred PASSWORD 'hunter2'", "CREATE USER expired PASSWORD 'hunter2' VALID UNTIL '2029-12-31'")
	shape := regexp.MustCompile(`^r=a\w{26},(s=[\w+/]{22}==,i=4096)$`)
	salts := map[string]bool{}
	for _, name := range []string{"wrong", "unset", "barred", "expired", "unknown"} {
		login := Login{Peer: here, User: name}
		_, err := f.Password(login, "hunter2")
		if want := fmt.Sprintf("password authentication failed for user %q", name); err == nil || err.Error() != want || sqlerr.From(err).Hint != "" {
			t.Errorf("%s: got %v", name, err)
		}
		for range 2 {
			challenge, err := f.SCRAM(login, nil).Challenge(scram.Mechanism, []byte("n,,n=,r=a"))
			if !shape.Match(challenge) {
				t.Fatalf("%s: got %q, %v", name, challenge, err)
			}
			salts[string(shape.FindSubmatch(challenge)[1])] = true
		}
	}
	if log := f.log.String(); len(salts) != 5 || strings.Count(log, "refused a login") != 5 || strings.Contains(log, "hunter2") {
		t.Errorf("got the salts %v, and the log\n%s", salts, log)
	}
}

func TestFailuresAreLimited(t *testing.T) {
	f := newFixture(t, "ALTER USER quern PASSWORD 'q'", "CREATE USER ann PASSWORD 'a'")
	for _, name := range []string{"ann", "unknown"} {
		for i := range UserFailures {
			f.expect(fmt.Sprintf("[2001:db8::%d]:%[1]d", i+1), basic(name, "guess"), "28P01")
		}
		f.expect("[2001:db8::]:1", basic(name, "a"), "28000")
	}
	f.expect(here, basic("ann", "a"), "ann")
	f.expect("[2001:db8::]:1", basic("quern", "q"), Admin)
	f.now = f.now.Add(UserFailureInterval)
	f.expect("[2001:db8::]:1", basic("ann", "a"), "ann")

	for i := range HostFailures {
		f.failures.record(Login{Peer: here, User: fmt.Sprint(i)}, f.now, true)
	}
	f.expect(here, basic("ann", "a"), "28000")

	for i := range maxDebts {
		f.failures.record(Login{Peer: fmt.Sprintf("10.0.%d.%d:1", i>>8, i&255)}, f.now, true)
	}
	if len(f.failures.paid) > maxDebts+1 {
		t.Errorf("%d sources are remembered", len(f.failures.paid))
	}
	f.expect(here, basic("ann", "a"), "28000")
}

func TestWhatEndsAToken(t *testing.T) {
	for name, end := range map[string]func(*fixture){
		"a new password": func(f *fixture) { f.apply("ALTER USER ann PASSWORD 'b'") },
		"NOLOGIN":        func(f *fixture) { f.apply("ALTER USER ann NOLOGIN") },
		"expiry":         func(f *fixture) { f.apply("ALTER USER ann VALID UNTIL '2000-01-01'") },
		"a namesake":     func(f *fixture) { f.apply("DROP USER ann", "CREATE USER ann PASSWORD 'a'") },
		"disuse":         func(f *fixture) { f.now = f.now.Add(TokenLife + time.Second) },
		"Forget":         func(f *fixture) { f.Forget("staff") },
		"newer ones": func(f *fixture) {
			f.now = f.now.Add(time.Second)
			for range MaxTokens {
				f.Token(User{Name: "ann", id: f.policy.Roles["ann"].ID})
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, "CREATE ROLE staff", "CREATE USER ann PASSWORD 'a' IN ROLE staff")
			ann, _ := f.Password(Login{User: "ann"}, "a")
			bearer := "Bearer " + f.Token(ann)
			f.apply("CREATE USER bob")
			f.Forget("bob")
			f.expect(here, bearer, "ann")
			end(f)
			f.expect(here, bearer, "28000")
		})
	}
	f := newFixture(t)
	bearer := "Bearer " + f.Token(AdminUser())
	f.expect(here, bearer, Admin)
	f.apply("ALTER USER quern PASSWORD 'q'")
	f.expect(here, bearer, "28000")
}
