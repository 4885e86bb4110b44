package link

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"math/big"
)

// ServerName is the name for which a party asks in TLS. It tells a link from the other
// connections to an engine's port.
const ServerName = "link.quern.invalid"

const pemType = "PRIVATE KEY"

// GenerateKey returns a new private key as PKCS #8 in PEM, and its public key as a
// request spells it.
func GenerateKey() (private []byte, public string, err error) {
	publicKey, key, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		return nil, "", err
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	return pem.EncodeToMemory(&pem.Block{Type: pemType, Bytes: der}), FormatPublicKey(publicKey), err
}

// ParsePrivateKey reads what GenerateKey or "openssl genpkey -algorithm ed25519" wrote.
func ParsePrivateKey(text []byte) (ed25519.PrivateKey, error) {
	if block, _ := pem.Decode(text); block != nil && block.Type == pemType {
		parsed, _ := x509.ParsePKCS8PrivateKey(block.Bytes)
		if key, ok := parsed.(ed25519.PrivateKey); ok {
			return key, nil
		}
	}
	return nil, errors.New("not an Ed25519 private key in PEM")
}

// FormatPublicKey returns the base64 of the key's DER SubjectPublicKeyInfo.
func FormatPublicKey(key ed25519.PublicKey) string {
	der, _ := x509.MarshalPKIXPublicKey(key) // it fails only for a type that it does not know
	return base64.StdEncoding.EncodeToString(der)
}

// ParsePublicKey is the inverse of FormatPublicKey.
func ParsePublicKey(text string) (ed25519.PublicKey, error) {
	if der, err := base64.StdEncoding.DecodeString(text); err == nil {
		parsed, _ := x509.ParsePKIXPublicKey(der)
		if key, ok := parsed.(ed25519.PublicKey); ok {
			return key, nil
		}
	}
	return nil, errors.New("not the base64 of an Ed25519 public key in DER")
}

// certify wraps a key for TLS. Nothing but the key is ever read from the certificate.
func certify(key ed25519.PrivateKey) (tls.Certificate, error) {
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
}

// pinned returns the TLS of either end. TLS makes the other end prove that it holds the
// key of its certificate, and accept judges that key in place of a chain of authorities.
func pinned(own tls.Certificate, accept func(ed25519.PublicKey) error) *tls.Config {
	return &tls.Config{
		MinVersion:             tls.VersionTLS13,
		Certificates:           []tls.Certificate{own},
		ServerName:             ServerName,
		NextProtos:             []string{"h2"},
		ClientAuth:             tls.RequireAnyClientCert,
		InsecureSkipVerify:     true,
		SessionTicketsDisabled: true,
		VerifyConnection:       func(state tls.ConnectionState) error { return accept(provenKey(state)) },
	}
}

// provenKey returns the other end's key, or nil if it has none of the right kind.
func provenKey(state tls.ConnectionState) ed25519.PublicKey {
	if len(state.PeerCertificates) == 0 {
		return nil
	}
	key, _ := state.PeerCertificates[0].PublicKey.(ed25519.PublicKey)
	return key
}
