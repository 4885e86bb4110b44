package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"

	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/querndb/quern/coordinator/flightsql"
	"github.com/querndb/quern/internal/certs"
	"github.com/querndb/quern/internal/sqlerr"
)

const passwordVariable = "QUERN_PASSWORD"

// loginFlags say how --connect reaches a coordinator. None takes a password, which
// every user of the machine could read in the list of processes.
type loginFlags struct {
	user, passwordFile, authorities string
	tls, insecure                   bool
}

var loginFlagNames = []string{"user", "password-file", "tls", "tls-ca", "insecure"}

func (f *loginFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.user, "user", "", "log in as `NAME`, with the password from --password-file, $"+passwordVariable+" or a prompt (default: quern)")
	flags.StringVar(&f.passwordFile, "password-file", "", "take the password from the first line of `FILE`")
	flags.BoolVar(&f.tls, "tls", false, "connect with TLS, and trust the system's authorities")
	flags.StringVar(&f.authorities, "tls-ca", "", "connect with TLS, and trust the authorities in `FILE`")
	flags.BoolVar(&f.insecure, "insecure", false, "allow sending a password off loopback with no TLS")
}

func (f *loginFlags) login(ctx context.Context, address string) (login flightsql.Login, err error) {
	if f.tls || f.authorities != "" {
		if login.TLS, err = certs.Client(f.authorities); err != nil {
			return login, sqlerr.New(sqlerr.InvalidParameterValue, "--tls-ca: %w", err)
		}
	}
	login.User, login.Password = f.user, os.Getenv(passwordVariable)
	if f.passwordFile != "" {
		login.Password, err = readPassword(f.passwordFile)
	} else if login.Password == "" && f.user != "" && term.IsTerminal(int(os.Stdin.Fd())) {
		login.Password, err = askPassword(ctx, f.user)
	}
	if err == nil && login.Password != "" && login.TLS == nil && !f.insecure && isOffLoopback(address) {
		err = sqlerr.New(sqlerr.InsufficientPrivilege, "the password would travel to %s unencrypted", address).
			WithHint("Add --tls or --tls-ca or, on a network that you trust, --insecure.")
	}
	return login, err
}

// askPassword turns the terminal's echo back on even if it is interrupted.
func askPassword(ctx context.Context, user string) (string, error) {
	terminal := int(os.Stdin.Fd())
	before, err := term.GetState(terminal)
	if err != nil {
		return "", err
	}
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	fmt.Fprintf(os.Stderr, "Password for %s: ", user)
	defer fmt.Fprintln(os.Stderr)
	var typed []byte
	done := make(chan error, 1)
	go func() {
		var err error
		typed, err = term.ReadPassword(terminal)
		done <- err
	}()
	select {
	case err := <-done:
		return string(typed), err
	case <-ctx.Done():
		_ = term.Restore(terminal, before) // nothing more could be done for it
		return "", ctx.Err()
	}
}
