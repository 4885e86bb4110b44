package main

import (
	"crypto/tls"
	"io"
	"log/slog"
	"net"
	"os"
	"slices"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"github.com/querndb/quern/coordinator"
	"github.com/querndb/quern/internal/certs"
	"github.com/querndb/quern/internal/scram"
	"github.com/querndb/quern/internal/sqlerr"
)

// loadCerts returns nil without --certs.
func (f *accessFlags) loadCerts(log *slog.Logger) (*certs.Set, error) {
	if f.certsDir == "" {
		return nil, nil
	}
	set, err := certs.Load(f.certsDir, log)
	if err != nil {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "--certs: %w", err).WithHint("Make certificates with: quern certs DIR")
	}
	return set, nil
}

// secure loads the certificates, now and at each reload. It comes before any listen.
func (f *serverFlags) secure(log *slog.Logger) (err error) {
	if f.certs, err = f.loadCerts(log); err != nil {
		return err
	}
	f.config.onReload(f.certs.Reload)
	return nil
}

// secure also tells the coordinator whom to ask for a password.
func (r *coordinatorRole) secure(config *coordinator.Config) (err error) {
	config.AlwaysAsk = !r.insecure && slices.ContainsFunc([]string{r.flight, r.postgres, r.http.httpAddress}, isOffLoopback)
	if r.passwordFile != "" {
		if config.FirstPassword, err = readPassword(r.passwordFile); err != nil {
			return err
		}
		if r.certsDir == "" {
			config.Log.Warn("without --certs, whoever can reach the ports between nodes needs no password")
		}
	}
	return r.serverFlags.secure(config.Log)
}

// isOffLoopback is false for "", which is no port, and true if the address is in doubt.
func isOffLoopback(address string) bool {
	if address == "" {
		return false
	}
	resolved, err := net.ResolveTCPAddr("tcp", address)
	return err != nil || !resolved.IP.IsLoopback()
}

// readPassword returns the first line of a file.
func readPassword(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", sqlerr.New(sqlerr.UndefinedFile, "--password-file: %w", err)
	}
	defer file.Close() //nolint:errcheck // it is only read
	text, err := io.ReadAll(io.LimitReader(file, scram.MaxPasswordBytes+int64(len("\r\n"))))
	if err != nil {
		return "", sqlerr.New(sqlerr.IOError, "--password-file: %w", err)
	}
	line, _, _ := strings.Cut(string(text), "\n")
	if line = strings.TrimSuffix(line, "\r"); line == "" || len(line) > scram.MaxPasswordBytes {
		return "", sqlerr.New(sqlerr.InvalidParameterValue, "--password-file: the first line of %s must have from 1 to %d bytes", path, scram.MaxPasswordBytes)
	}
	return line, nil
}

// serveTLS is the option of a gRPC server for config, which may be nil.
func serveTLS(config *tls.Config) grpc.ServerOption {
	if config == nil {
		return grpc.EmptyServerOption{}
	}
	return grpc.Creds(credentials.NewTLS(config))
}
