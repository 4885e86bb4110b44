package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	pb "github.com/querndb/quern/idl/scql"
	"github.com/querndb/quern/internal/bytesize"
	"github.com/querndb/quern/internal/certs"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/worker/scql"
	"github.com/querndb/quern/worker/scql/link"
)

func scqlCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "scql",
		Short: "Run joint queries in which no party shows its rows",
		Args:  cobra.NoArgs,
		RunE:  func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(submitCommand(), statusCommand(), stopCommand(), keygenCommand(), rehearseCommand())
	return command
}

// withOneArgument has a command run f, once check has found no mistake in the flags.
func withOneArgument(command *cobra.Command, check func() error, f func(ctx context.Context, argument string) error) *cobra.Command {
	command.Args = cobra.ExactArgs(1)
	command.RunE = func(command *cobra.Command, args []string) error {
		if err := check(); err != nil {
			return err
		}
		ctx, stop := untilSignal(command.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
		defer stop()
		if err := f(ctx, args[0]); err != nil {
			return sqlerr.From(err)
		}
		return nil
	}
	return command
}

// engineFlags say how to call a worker's engine.
type engineFlags struct {
	address, credentialFile, authorities, certsDir string
}

func (f *engineFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.address, "engine", "", "call the worker whose --engine address is `HOST:PORT`")
	flags.StringVar(&f.credentialFile, "credential-file", "", "send the credential in `FILE`")
	flags.StringVar(&f.authorities, "tls-ca", "", "use TLS, trusting the authorities in `FILE`")
	flags.StringVar(&f.certsDir, "certs", "", "use TLS as a node, with the certificates in `DIR`")
}

func (f *engineFlags) check() error {
	if f.address == "" {
		return errors.New("give --engine HOST:PORT")
	} else if f.authorities != "" && f.certsDir != "" {
		return errors.New("give --tls-ca or --certs, not both")
	}
	return nil
}

func (f *engineFlags) tls() (*tls.Config, error) {
	if f.authorities != "" {
		return certs.Client(f.authorities)
	}
	set, err := (&accessFlags{certsDir: f.certsDir}).loadCerts(slog.Default())
	return set.Node(), err
}

// callEngine makes one call, which is a method of the client.
func callEngine[Request, Reply any](ctx context.Context, f *engineFlags,
	method func(pb.SCQLEngineServiceClient, context.Context, Request, ...grpc.CallOption) (Reply, error), request Request,
) (reply Reply, err error) {
	credential, err := scql.ReadCredential(f.credentialFile)
	if err != nil {
		return reply, sqlerr.New(sqlerr.InvalidParameterValue, "--credential-file: %w", err)
	}
	transport := insecure.NewCredentials()
	if config, err := f.tls(); err != nil {
		return reply, sqlerr.New(sqlerr.InvalidParameterValue, "%w", err)
	} else if config != nil {
		transport = credentials.NewTLS(config)
	}
	conn, err := grpc.NewClient("passthrough:///"+f.address, grpc.WithTransportCredentials(transport), grpc.WithNoProxy())
	if err == nil {
		defer conn.Close() //nolint:errcheck // the call is over
		reply, err = method(pb.NewSCQLEngineServiceClient(conn), metadata.AppendToOutgoingContext(ctx, scql.CredentialHeader, credential),
			request, grpc.MaxCallRecvMsgSize(scql.MaxResponseBytes))
	}
	if err != nil && ctx.Err() != nil {
		return reply, context.Canceled
	} else if err != nil {
		return reply, sqlerr.New(sqlerr.ConnectionFailure, "could not call the engine at %s: %s", f.address, status.Convert(err).Message())
	}
	return reply, nil
}

func readRequest(path string) (*pb.RunExecutionPlanRequest, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, sqlerr.New(sqlerr.UndefinedFile, "could not read the request: %w", err)
	}
	request := &pb.RunExecutionPlanRequest{}
	if err := scql.UnmarshalJSON(text, request); err != nil {
		return nil, sqlerr.New(sqlerr.BadFileFormat, "%q is not a RunExecutionPlanRequest in JSON: %w", path, err)
	}
	return request, nil
}

func submitCommand() *cobra.Command {
	var engine engineFlags
	var result resultFlags
	command := &cobra.Command{
		Use:   "submit REQUEST.json --engine HOST:PORT",
		Short: "Run one party's part of a plan, and print what it publishes",
		Long:  "Run one party's part of a plan, and print what it publishes. Every party must submit its own at about the same time.",
	}
	engine.register(command.Flags())
	result.register(command.Flags())
	return withOneArgument(command, func() error { return errors.Join(engine.check(), result.check()) }, func(ctx context.Context, path string) error {
		request, err := readRequest(path)
		if err != nil {
			return err
		}
		response, err := runPlan(ctx, &engine, request)
		if err != nil {
			return err
		} else if request.Async {
			fmt.Fprintf(os.Stderr, "Job %q has started.\n", response.JobId)
		}
		return result.print(response)
	})
}

func runPlan(ctx context.Context, engine *engineFlags, request *pb.RunExecutionPlanRequest) (*pb.RunExecutionPlanResponse, error) {
	response, err := callEngine(ctx, engine, pb.SCQLEngineServiceClient.RunExecutionPlan, request)
	if err != nil {
		return nil, err
	}
	return response, scql.StatusError(response.Status)
}

func statusCommand() *cobra.Command {
	var engine engineFlags
	command := &cobra.Command{Use: "status JOB --engine HOST:PORT", Short: "Show how far a running job has come"}
	engine.register(command.Flags())
	return withOneArgument(command, engine.check, func(ctx context.Context, id string) error {
		reply, err := callEngine(ctx, &engine, pb.SCQLEngineServiceClient.QueryJobStatus, &pb.QueryJobStatusRequest{JobId: id})
		if err == nil {
			err = scql.StatusError(reply.Status)
		}
		if err != nil {
			return err
		}
		p := reply.GetProgress()
		fmt.Printf("state     %s\nstarted   %s\nstages    %d of %d\n", strings.ToLower(strings.TrimPrefix(reply.JobState.String(), "JOB_")),
			p.GetStartTime().AsTime().Format(time.RFC3339), p.GetExecutedStages(), p.GetStagesCount())
		for _, stage := range p.GetRunningStages() {
			fmt.Printf("running   %q\n", stage.Name)
		}
		fmt.Printf("sent      %s\nreceived  %s\n", bytesize.Format(int64(p.GetIoStats().GetSendBytes())), bytesize.Format(int64(p.GetIoStats().GetRecvBytes())))
		return nil
	})
}

func stopCommand() *cobra.Command {
	var engine engineFlags
	command := &cobra.Command{Use: "stop JOB --engine HOST:PORT", Short: "Fail a job at every party"}
	engine.register(command.Flags())
	return withOneArgument(command, engine.check, func(ctx context.Context, id string) error {
		reply, err := callEngine(ctx, &engine, pb.SCQLEngineServiceClient.StopJob, &pb.StopJobRequest{JobId: id, Reason: "Canceled"})
		if err != nil {
			return err
		}
		return scql.StatusError(reply)
	})
}

func keygenCommand() *cobra.Command {
	command := &cobra.Command{Use: "keygen FILE", Short: "Write a party's new private key to FILE, and print its public key"}
	return withOneArgument(command, func() error { return nil }, func(_ context.Context, path string) error {
		public, err := writeNewKey(path)
		if err == nil {
			fmt.Println(public)
		}
		return err
	})
}

// writeNewKey replaces no file.
func writeNewKey(path string) (public string, err error) {
	private, public, err := link.GenerateKey()
	if err != nil {
		return "", err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		_, err = file.Write(private)
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		return "", sqlerr.New(sqlerr.IOError, "could not write the key: %w", err)
	}
	return public, nil
}
