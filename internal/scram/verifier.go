// Package scram is the server's side of SCRAM-SHA-256 (RFC 5802 and RFC 7677), with
// verifiers in the form that PostgreSQL stores.
package scram

import (
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/xdg-go/stringprep"
)

const (
	// Iterations is PostgreSQL's count, and the least that a verifier may have.
	Iterations = 4096
	// MaxIterations bounds the work that one login can cause.
	MaxIterations = 1 << 20
	// MaxPasswordBytes bounds a password.
	MaxPasswordBytes = 1024

	saltBytes, maxSaltBytes = 16, 64
)

// VerifierPrefix starts the text of every Verifier.
const VerifierPrefix = Mechanism + "$"

// A Verifier tells whether someone knows a password, and does not reveal it.
type Verifier struct {
	iterations           int
	salt                 []byte
	storedKey, serverKey [sha256.Size]byte
}

// NewVerifier returns the verifier of a password, under a new salt.
func NewVerifier(password string) (*Verifier, error) {
	if password == "" || len(password) > MaxPasswordBytes {
		return nil, fmt.Errorf("a password must have from 1 to %d bytes", MaxPasswordBytes)
	}
	salt := make([]byte, saltBytes)
	_, _ = rand.Read(salt) // it never fails
	return derive(password, salt, Iterations)
}

// Decoy returns a verifier that no password matches, and that a client cannot tell
// from a real one: under one secret, a name always has the same salt.
func Decoy(secret []byte, name string) *Verifier {
	salt := sign(secret, name)
	return &Verifier{iterations: Iterations, salt: salt[:saltBytes]}
}

func derive(password string, salt []byte, iterations int) (*Verifier, error) {
	// As in PostgreSQL, a password that SASLprep refuses is taken as it is.
	if prepared, err := stringprep.SASLprep.Prepare(password); err == nil && prepared != "" {
		password = prepared
	}
	salted, err := pbkdf2.Key(sha256.New, password, salt, iterations, sha256.Size)
	if err != nil {
		return nil, err
	}
	clientKey := sign(salted, "Client Key")
	return &Verifier{iterations: iterations, salt: salt, storedKey: sha256.Sum256(clientKey[:]), serverKey: sign(salted, "Server Key")}, nil
}

func sign(key []byte, message string) [sha256.Size]byte {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(message))
	return [sha256.Size]byte(mac.Sum(nil))
}

// Matches reports whether v was made from password.
func (v *Verifier) Matches(password string) bool {
	if len(password) > MaxPasswordBytes {
		return false
	}
	given, err := derive(password, v.salt, v.iterations)
	return err == nil && hmac.Equal(given.storedKey[:], v.storedKey[:])
}

// MarshalText returns SCRAM-SHA-256$iterations:salt$storedKey:serverKey.
func (v *Verifier) MarshalText() ([]byte, error) {
	return fmt.Appendf(nil, "%s%d:%s$%s:%s", VerifierPrefix, v.iterations, encode(v.salt), encode(v.storedKey[:]), encode(v.serverKey[:])), nil
}

// UnmarshalText undoes MarshalText. Its errors quote nothing of text.
func (v *Verifier) UnmarshalText(text []byte) error {
	rest, prefixed := strings.CutPrefix(string(text), VerifierPrefix)
	parameters, keys, _ := strings.Cut(rest, "$")
	count, saltText, _ := strings.Cut(parameters, ":")
	storedText, serverText, _ := strings.Cut(keys, ":")
	salt, stored, server := decode(saltText), decode(storedText), decode(serverText)
	iterations, err := strconv.Atoi(count)
	switch {
	case !prefixed || err != nil || len(salt) == 0 || len(salt) > maxSaltBytes || len(stored) != sha256.Size || len(server) != sha256.Size:
		return errors.New("malformed SCRAM-SHA-256 verifier")
	case iterations < Iterations || iterations > MaxIterations:
		return fmt.Errorf("a SCRAM-SHA-256 verifier must have from %d to %d iterations", Iterations, MaxIterations)
	}
	*v = Verifier{iterations: iterations, salt: salt, storedKey: [sha256.Size]byte(stored), serverKey: [sha256.Size]byte(server)}
	return nil
}

func encode(b []byte) string { return base64.StdEncoding.EncodeToString(b) }

// decode returns nil for text that is not base64.
func decode(text string) []byte {
	b, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		return nil
	}
	return b
}
