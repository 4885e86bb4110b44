package scram

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// The SASL mechanisms. The second ties a login to the server's certificate.
const (
	Mechanism     = "SCRAM-SHA-256"
	MechanismPlus = "SCRAM-SHA-256-PLUS"
)

// MaxMessageBytes bounds a client's message.
const MaxMessageBytes = 4096

// ErrWrongProof means that the client does not know the password.
var ErrWrongProof = errors.New("wrong password")

// An Exchange is one login: a call of Challenge, then one of Verify.
type Exchange struct {
	verifier *Verifier
	endPoint []byte
	nonce    string // the server's part, until Challenge puts the client's before it

	binding    string // what the client must say that it is bound to
	transcript string
}

// NewExchange begins a login. endPoint is the connection's tls-server-end-point
// (RFC 5929), or nil if it has none.
func NewExchange(v *Verifier, endPoint []byte) *Exchange {
	return &Exchange{verifier: v, endPoint: endPoint, nonce: rand.Text()}
}

// Mechanisms lists those to offer, the better first.
func (e *Exchange) Mechanisms() []string {
	if e.endPoint == nil {
		return []string{Mechanism}
	}
	return []string{MechanismPlus, Mechanism}
}

// Challenge answers the client's first message. The user named in it is ignored.
func (e *Exchange) Challenge(mechanism string, message []byte) ([]byte, error) {
	if len(message) > MaxMessageBytes || e.transcript != "" {
		return nil, malformed("first")
	}
	parts := strings.Split(string(message), ",")
	if len(parts) < 4 || parts[1] != "" || !strings.HasPrefix(parts[2], "n=") {
		return nil, malformed("first")
	}
	nonce, ok := strings.CutPrefix(parts[3], "r=")
	if !ok || nonce == "" || strings.ContainsFunc(nonce, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, malformed("first")
	}
	binding := []byte(parts[0] + ",,")
	switch flag := parts[0]; {
	case !slices.Contains(e.Mechanisms(), mechanism):
		return nil, errors.New("the client chose a SASL mechanism that was not offered")
	case mechanism == MechanismPlus && flag == "p=tls-server-end-point":
		binding = append(binding, e.endPoint...)
	case mechanism == Mechanism && (flag == "n" || flag == "y" && e.endPoint == nil):
	default: // "y" where binding was offered means that someone removed the offer
		return nil, errors.New("the client and the server disagree on SCRAM channel binding")
	}
	e.nonce, e.binding = nonce+e.nonce, encode(binding)
	challenge := fmt.Sprintf("r=%s,s=%s,i=%d", e.nonce, encode(e.verifier.salt), e.verifier.iterations)
	e.transcript = strings.Join(parts[2:], ",") + "," + challenge
	return []byte(challenge), nil
}

// Verify checks the client's proof, and returns the server's.
func (e *Exchange) Verify(message []byte) ([]byte, error) {
	transcript := e.transcript
	e.transcript = ""
	signed, proofText, _ := strings.Cut(string(message), ",p=")
	parts, proof := strings.SplitN(signed, ",", 3), decode(proofText)
	switch {
	case transcript == "" || len(message) > MaxMessageBytes || len(parts) < 2 || parts[1] != "r="+e.nonce || len(proof) != sha256.Size:
		return nil, malformed("final")
	case parts[0] != "c="+e.binding:
		return nil, errors.New("the SCRAM channel binding does not match")
	}
	transcript += "," + signed
	clientKey := sign(e.verifier.storedKey[:], transcript)
	subtle.XORBytes(clientKey[:], clientKey[:], proof)
	if stored := sha256.Sum256(clientKey[:]); !hmac.Equal(stored[:], e.verifier.storedKey[:]) {
		return nil, ErrWrongProof
	}
	signature := sign(e.verifier.serverKey[:], transcript)
	return []byte("v=" + encode(signature[:])), nil
}

func malformed(which string) error { return fmt.Errorf("malformed %s SCRAM message", which) }
