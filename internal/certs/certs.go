// Package certs makes a cluster's certificates, and turns them into TLS settings.
//
// A node is whoever holds a certificate for NodeName from the cluster's authority.
// Nodes do not check each other's addresses, so a pool can grow and move without new
// certificates. Clients check the host that they dial, as usual.
package certs

import (
	"cmp"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"sync/atomic"
)

// NodeName is the DNS name in every node's certificate. No public authority signs it.
const NodeName = "node.quern.internal"

// The files of a folder of certificates, all PEM.
const (
	AuthorityFile    = "ca.crt"
	AuthorityKeyFile = "ca.key"
	NodeFile         = "node.crt"
	NodeKeyFile      = "node.key"
	// MonitorFile is a client of the authority that is not a node.
	MonitorFile    = "monitor.crt"
	MonitorKeyFile = "monitor.key"
	// DoorFile is optional. If it is there, clients are shown it instead of NodeFile.
	DoorFile    = "server.crt"
	DoorKeyFile = "server.key"
)

// A Set is the certificates of one process. A nil Set means no TLS: its settings are nil.
type Set struct {
	dir     string
	log     *slog.Logger
	current atomic.Pointer[loaded]
}

type loaded struct {
	authorities *x509.CertPool
	node, door  *tls.Certificate
}

// Load reads a folder of certificates. Peers that are refused are noted in log.
func Load(dir string, log *slog.Logger) (*Set, error) {
	s := &Set{dir: dir, log: log}
	if err := s.Reload(); err != nil {
		return nil, err
	}
	return s, nil
}

// Reload reads the folder again, for the connections to come. If it fails, the old
// certificates stay in use.
func (s *Set) Reload() (err error) {
	if s == nil {
		return nil
	}
	next := new(loaded)
	if next.authorities, err = readAuthorities(filepath.Join(s.dir, AuthorityFile)); err != nil {
		return err
	}
	if next.node, err = readPair(s.dir, NodeFile, NodeKeyFile); err != nil {
		return err
	}
	for _, usage := range []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth} {
		if err := next.verifyOwn(usage); err != nil {
			return fmt.Errorf("other nodes would refuse %s: %w", filepath.Join(s.dir, NodeFile), err)
		}
	}
	if _, err := os.Stat(filepath.Join(s.dir, DoorFile)); errors.Is(err, fs.ErrNotExist) {
		next.door = next.node
	} else if next.door, err = readPair(s.dir, DoorFile, DoorKeyFile); err != nil {
		return err
	}
	s.current.Store(next)
	return nil
}

// Node returns the settings of mutual TLS between nodes, for dialling and for accepting.
func (s *Set) Node() *tls.Config {
	if s == nil {
		return nil
	}
	return &tls.Config{
		MinVersion: tls.VersionTLS13,
		// The standard check cannot follow a Reload, so VerifyConnection takes its place.
		InsecureSkipVerify: true, //nolint:gosec // see above
		VerifyConnection: func(state tls.ConnectionState) error {
			return s.admit(state, x509.ExtKeyUsageServerAuth, cmp.Or(state.ServerName, "the server that was dialled"))
		},
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return s.current.Load().node, nil },
		GetConfigForClient:   s.accepting,
	}
}

func (s *Set) accepting(hello *tls.ClientHelloInfo) (*tls.Config, error) {
	peer := hello.Conn.RemoteAddr().String()
	return &tls.Config{
		MinVersion:             tls.VersionTLS13,
		Certificates:           []tls.Certificate{*s.current.Load().node},
		ClientAuth:             tls.RequestClientCert, // admit refuses, and logs, a peer with none
		SessionTicketsDisabled: true,
		VerifyConnection:       func(state tls.ConnectionState) error { return s.admit(state, x509.ExtKeyUsageClientAuth, peer) },
	}, nil
}

func (s *Set) admit(state tls.ConnectionState, usage x509.ExtKeyUsage, peer string) error {
	err := s.current.Load().verify(state.PeerCertificates, NodeName, usage)
	if err != nil {
		s.log.Warn("refused a peer that is not a node of this cluster", "peer", peer, "cause", err)
	}
	return err
}

// Identify refuses a client's chain that is not from the cluster's authority.
func (s *Set) Identify(chain []*x509.Certificate) (isNode bool, err error) {
	if err := s.current.Load().verify(chain, "", x509.ExtKeyUsageClientAuth); err != nil {
		return false, err
	}
	return chain[0].VerifyHostname(NodeName) == nil, nil
}

func (l *loaded) verify(chain []*x509.Certificate, name string, usage x509.ExtKeyUsage) error {
	if len(chain) == 0 {
		return errors.New("it showed no certificate")
	}
	options := x509.VerifyOptions{DNSName: name, Roots: l.authorities, Intermediates: x509.NewCertPool(), KeyUsages: []x509.ExtKeyUsage{usage}}
	for _, link := range chain[1:] {
		options.Intermediates.AddCert(link)
	}
	_, err := chain[0].Verify(options)
	return err
}

func (l *loaded) verifyOwn(usage x509.ExtKeyUsage) (err error) {
	chain := make([]*x509.Certificate, len(l.node.Certificate))
	for i, encoded := range l.node.Certificate {
		if chain[i], err = x509.ParseCertificate(encoded); err != nil {
			return err
		}
	}
	return l.verify(chain, NodeName, usage)
}

// Door returns the settings of a port for clients, who show no certificate.
func (s *Set) Door() *tls.Config {
	if s == nil {
		return nil
	}
	return &tls.Config{
		MinVersion:             tls.VersionTLS12,
		SessionTicketsDisabled: true, // a resumed connection would have an old certificate's end point
		GetCertificate:         func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return s.current.Load().door, nil },
	}
}

// EndPoint returns the tls-server-end-point (RFC 5929) of the connections that door
// accepts, or nil if it is not defined. door is from Set.Door, and may be nil.
func EndPoint(door *tls.Config) []byte {
	if door == nil || door.GetCertificate == nil {
		return nil
	}
	shown, err := door.GetCertificate(new(tls.ClientHelloInfo))
	if err != nil {
		return nil
	}
	switch leaf := shown.Leaf; leaf.SignatureAlgorithm {
	case x509.SHA256WithRSA, x509.SHA256WithRSAPSS, x509.ECDSAWithSHA256:
		sum := sha256.Sum256(leaf.Raw)
		return sum[:]
	case x509.SHA384WithRSA, x509.SHA384WithRSAPSS, x509.ECDSAWithSHA384:
		sum := sha512.Sum384(leaf.Raw)
		return sum[:]
	case x509.SHA512WithRSA, x509.SHA512WithRSAPSS, x509.ECDSAWithSHA512:
		sum := sha512.Sum512(leaf.Raw)
		return sum[:]
	default:
		return nil
	}
}

// Client returns the settings of a client that trusts the authorities in a file or,
// for "", those of the system.
func Client(authorityFile string) (config *tls.Config, err error) {
	config = &tls.Config{MinVersion: tls.VersionTLS12}
	if authorityFile != "" {
		config.RootCAs, err = readAuthorities(authorityFile)
	}
	return config, err
}

func readAuthorities(path string) (*x509.CertPool, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("%s holds no PEM certificate", path)
	}
	return pool, nil
}

func readPair(dir, certificateFile, keyFile string) (*tls.Certificate, error) {
	certificatePath, keyPath := filepath.Join(dir, certificateFile), filepath.Join(dir, keyFile)
	if info, err := os.Stat(keyPath); err == nil && info.Mode().Perm()&0o007 != 0 && runtime.GOOS != "windows" {
		return nil, fmt.Errorf("every user can reach the key %s: give it mode 0600 or 0640", keyPath)
	}
	pair, err := tls.LoadX509KeyPair(certificatePath, keyPath)
	if err != nil {
		return nil, fmt.Errorf("could not load %s and its key: %w", certificatePath, err)
	}
	return &pair, nil
}
