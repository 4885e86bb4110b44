package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/querndb/quern/internal/certs"
	"github.com/querndb/quern/internal/sqlerr"
)

func certsCommand() *cobra.Command {
	const day = 24 * time.Hour
	command := &cobra.Command{
		Use:   "certs DIR",
		Short: "Make a cluster's certificates, or renew them",
		Long: `Make a cluster's certificates, or renew them under the authority that DIR already holds.

  ca.crt                     the authority: for every node and client
  ca.key                     its key: for no one, until the next renewal
  node.crt, node.key         for the --certs folder of every node
  monitor.crt, monitor.key   for a scraper of the workers' /metrics`,
		Example: "  quern certs certs --host quern.example.com",
		Args:    cobra.ExactArgs(1),
	}
	hosts := command.Flags().StringArray("host", nil, "let clients reach the cluster as `NAME` or IP address, besides loopback; may be repeated")
	days := command.Flags().Int("days", 365, "make the certificates valid for `N` days")
	command.RunE = func(_ *cobra.Command, args []string) error {
		if *days < 1 || *days > int(certs.AuthorityLife/day) {
			return errors.New("--days must be from 1 to 3650")
		}
		if err := certs.Make(args[0], *hosts, time.Duration(*days)*day); err != nil {
			return sqlerr.New(sqlerr.InvalidParameterValue, "could not make the certificates: %w", err)
		}
		fmt.Printf("Start the servers with --certs %s, and connect with --tls-ca %s\n", args[0], filepath.Join(args[0], certs.AuthorityFile))
		return nil
	}
	return command
}
