package scram

import (
	"errors"
	"strings"
	"testing"
)

// The exchange in section 3 of RFC 7677.
const (
	clientNonce = "rOprNGfwEbeRWgbNEkqO"
	serverNonce = "%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0"
	salt        = "W22ZaJ0SNY7soEsUEjb6gQ=="
	first       = "n,,n=user,r=" + clientNonce
	final       = "c=biws,r=" + clientNonce + serverNonce + ",p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ="
)

func example(t testing.TB, password string) *Verifier {
	t.Helper()
	v, err := derive(password, decode(salt), Iterations)
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func TestTheExampleOfTheRFC(t *testing.T) {
	e := &Exchange{verifier: example(t, "pencil"), nonce: serverNonce}
	if got, err := e.Challenge(Mechanism, []byte(first)); string(got) != "r="+clientNonce+serverNonce+",s="+salt+",i=4096" {
		t.Fatalf("got %q, %v", got, err)
	}
	if got, err := e.Verify([]byte(final)); string(got) != "v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=" {
		t.Fatalf("got %q, %v", got, err)
	}
	if _, err := e.Verify([]byte(final)); err == nil {
		t.Error("a proof was accepted twice")
	}
	for _, v := range []*Verifier{example(t, "pen"), Decoy(nil, "user")} {
		e = &Exchange{verifier: v, nonce: serverNonce}
		_, _ = e.Challenge(Mechanism, []byte(first))
		if _, err := e.Verify([]byte(final)); !errors.Is(err, ErrWrongProof) {
			t.Errorf("under another password, got %v", err)
		}
	}
}

func TestChannelBindingCannotBeDropped(t *testing.T) {
	const bound = "p=tls-server-end-point"
	for _, c := range []struct {
		mechanism, flag string
		endPoint        []byte
		accepted        bool
	}{
		{Mechanism, "n", nil, true}, {Mechanism, "y", nil, true}, {Mechanism, "n", []byte{1}, true}, {MechanismPlus, bound, []byte{1}, true},
		{Mechanism, "y", []byte{1}, false}, {Mechanism, bound, []byte{1}, false}, {MechanismPlus, "n", []byte{1}, false},
		{MechanismPlus, bound, nil, false}, {MechanismPlus, "p=tls-unique", []byte{1}, false}, {"PLAIN", "n", nil, false},
	} {
		if _, err := NewExchange(Decoy(nil, ""), c.endPoint).Challenge(c.mechanism, []byte(c.flag+",,n=,r=a")); (err == nil) != c.accepted {
			t.Errorf("%+v: got %v", c, err)
		}
	}
	e := &Exchange{verifier: example(t, "pencil"), nonce: serverNonce, endPoint: []byte{1}}
	_, _ = e.Challenge(MechanismPlus, []byte(bound+first[1:]))
	if _, err := e.Verify([]byte(final)); err == nil {
		t.Error("a proof for another channel was accepted")
	}
}

func TestVerifiers(t *testing.T) {
	text, _ := example(t, "I\u00adX").MarshalText()
	var v Verifier
	if err := v.UnmarshalText(text); err != nil {
		t.Fatal(err)
	}
	for password, want := range map[string]bool{"IX": true, "\u2168": true, "ix": false, "": false, string(text): false} {
		if v.Matches(password) != want {
			t.Errorf("%q: want %t", password, want)
		}
	}
	for _, damage := range [][2]string{{"$4096", "$1"}, {"$4096", "$999999999"}, {salt, ""}, {"=:", ":"}, {"256", "1"}} {
		if err := v.UnmarshalText([]byte(strings.Replace(string(text), damage[0], damage[1], 1))); err == nil {
			t.Errorf("%v was accepted", damage)
		}
	}
}

func FuzzExchange(f *testing.F) {
	f.Add(first, final)
	f.Add("p=tls-server-end-point,,n=,r=a,m=x", "c=,r=,p=")
	f.Fuzz(func(t *testing.T, first, final string) {
		e := &Exchange{verifier: Decoy(nil, ""), nonce: serverNonce}
		_, _ = e.Challenge(Mechanism, []byte(first))
		if _, err := e.Verify([]byte(final)); err == nil {
			t.Error("a decoy was matched")
		}
	})
}

func FuzzVerifier(f *testing.F) {
	text, _ := example(f, "pencil").MarshalText()
	f.Add(text)
	f.Fuzz(func(t *testing.T, text []byte) {
		var v, again Verifier
		if v.UnmarshalText(text) != nil {
			return
		}
		if text, _ = v.MarshalText(); again.UnmarshalText(text) != nil || again.storedKey != v.storedKey {
			t.Errorf("%s does not read back", text)
		}
	})
}
