package certs

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"time"
)

const (
	// AuthorityLife is how long a new authority is valid.
	AuthorityLife = 10 * 365 * 24 * time.Hour
	// clockSkew dates a certificate back, for machines whose clocks are behind.
	clockSkew = time.Hour
)

// Make writes into dir a node's certificate that is valid for life, on loopback and
// at hosts, and a monitor's. It signs with the authority that dir holds, and makes one
// if there is none.
func Make(dir string, hosts []string, life time.Duration) error {
	node := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "Quern node"},
		DNSNames:    []string{NodeName, "localhost"},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	hostName := regexp.MustCompile(`^(\*\.)?[\w-]{1,63}(\.[\w-]{1,63})*$`)
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			node.IPAddresses = append(node.IPAddresses, ip)
		} else if hostName.MatchString(host) {
			node.DNSNames = append(node.DNSNames, host)
		} else {
			return fmt.Errorf("%q is neither a host name nor an IP address", host)
		}
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	authority, err := authorityOf(dir)
	if err != nil {
		return err
	}
	monitor := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "Quern monitor"},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
	if err := issue(monitor, life, authority, filepath.Join(dir, MonitorFile), filepath.Join(dir, MonitorKeyFile)); err != nil {
		return err
	}
	return issue(node, life, authority, filepath.Join(dir, NodeFile), filepath.Join(dir, NodeKeyFile))
}

func authorityOf(dir string) (*tls.Certificate, error) {
	certificatePath, keyPath := filepath.Join(dir, AuthorityFile), filepath.Join(dir, AuthorityKeyFile)
	if isMissing(certificatePath) && isMissing(keyPath) {
		template := &x509.Certificate{
			Subject:  pkix.Name{CommonName: "Quern cluster " + rand.Text()[:8]},
			KeyUsage: x509.KeyUsageCertSign,
			IsCA:     true, MaxPathLenZero: true,
		}
		if err := issue(template, AuthorityLife, nil, certificatePath, keyPath); err != nil {
			return nil, err
		}
	}
	return readPair(dir, AuthorityFile, AuthorityKeyFile)
}

func isMissing(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}

// issue writes a new key and its certificate, which signs itself if signer is nil.
func issue(template *x509.Certificate, life time.Duration, signer *tls.Certificate, certificatePath, keyPath string) error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	if signer == nil {
		signer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-clockSkew), time.Now().Add(life)
	template.BasicConstraintsValid = true
	certificate, err := x509.CreateCertificate(rand.Reader, template, signer.Leaf, key.Public(), signer.PrivateKey)
	if err != nil {
		return err
	}
	secret, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return err
	}
	if err := writePEM(keyPath, "PRIVATE KEY", secret, 0o600); err != nil {
		return err
	}
	return writePEM(certificatePath, "CERTIFICATE", certificate, 0o644)
}

// writePEM replaces a file whole, and never has it open to more users than mode allows.
func writePEM(path, kind string, content []byte, mode fs.FileMode) error {
	draft := path + "." + rand.Text()
	err := os.WriteFile(draft, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: content}), mode)
	if err == nil {
		err = os.Rename(draft, path)
	}
	if err != nil {
		_ = os.Remove(draft) // it may never have been made
	}
	return err
}
