package main

import (
	"context"
	"sync"

	"github.com/spf13/pflag"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/worker"
	"github.com/querndb/quern/worker/datanode"
	"github.com/querndb/quern/worker/scql"
)

func registerPartyFile(flags *pflag.FlagSet, path *string) {
	flags.StringVar(path, "party", "", "take part in joint queries with the key, peers and tables that `FILE` lists")
}

// serveEngine opens the worker to SCQL's drivers and to other parties, until ctx ends or stop is called.
func (r *workerRole) serveEngine(ctx context.Context, w *worker.Worker, node *datanode.Config) (address string, stop func(), err error) {
	config := scql.Config{TLS: r.certs.Node(), Log: node.Log}
	if r.partyFile != "" {
		if config.Party, err = scql.LoadParty(r.partyFile, r.tables); err != nil {
			return "", nil, err
		}
	}
	for _, path := range config.Party.SecretFiles() {
		if _, err := w.Store().Files().Stat(ctx, path); err == nil {
			return "", nil, sqlerr.New(sqlerr.InsufficientPrivilege, "SQL could read the secret in %q", path).
				WithHint("Move it out from under --tables and --allow.")
		}
	}
	if config.Party.HasCredential() {
		config.TLS = r.certs.Door()
	}
	listener, err := r.listen("engine", r.engine)
	if err != nil {
		return "", nil, err
	}
	engine, err := scql.New(w, config)
	if err != nil {
		return "", nil, err
	}
	node.Jobs = engine.Jobs
	stop = sync.OnceFunc(engine.Serve(listener))
	context.AfterFunc(ctx, stop)
	return r.address(listener), stop, nil
}
