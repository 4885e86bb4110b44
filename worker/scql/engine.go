// Package scql serves SCQL's engine protocol on a worker, so that several parties can run
// a joint query without showing each other their rows. It keeps the jobs; package graph
// runs their operators, and package link joins their parties. It is not a supported API;
// docs/private-queries.md describes it.
package scql

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"crypto/subtle"
	"crypto/tls"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"

	"google.golang.org/grpc/metadata"

	pb "github.com/querndb/quern/idl/scql"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/worker"
	"github.com/querndb/quern/worker/scql/link"
)

const (
	// MaxJobs bounds the jobs of one worker. None queues, since its peers would wait for it.
	MaxJobs = 64
	// rememberedJobs is how many ended jobs Jobs lists.
	rememberedJobs = cluster.MaxJobs - MaxJobs
	// CredentialHeader is the HTTP header, and the gRPC metadata, that holds the credential.
	CredentialHeader = "credential"
)

// Config sets up an Engine.
type Config struct {
	Party Party
	// TLS, if set, is required of callers. Links between parties always have their own.
	TLS *tls.Config
	// Log is nil for slog's default.
	Log *slog.Logger
}

// An Engine implements SCQLEngineService. It is safe for concurrent use.
type Engine struct {
	pb.UnimplementedSCQLEngineServiceServer
	worker *worker.Worker
	config Config
	hub    *link.Hub // nil if the party has no key
	// observe is lent every message from another party.
	observe func(from int, message []byte)

	// alive ends the reports that are still on their way when the engine closes.
	alive context.Context
	die   context.CancelFunc
	busy  sync.WaitGroup

	mu     sync.Mutex
	closed bool
	jobs   map[string]*job
	ended  []cluster.Job
}

// New returns an engine that runs jobs on w. It must be closed.
func New(w *worker.Worker, config Config) (e *Engine, err error) {
	config.Log = cmp.Or(config.Log, slog.Default())
	e = &Engine{worker: w, config: config, jobs: map[string]*job{}}
	if party := config.Party; party.key != nil {
		if e.hub, err = link.NewHub(party.key, slices.Collect[ed25519.PublicKey](maps.Values(party.trusted))); err != nil {
			return nil, err
		}
	}
	e.alive, e.die = context.WithCancel(context.Background())
	return e, nil
}

// RunExecutionPlan replies when the job has ended or, if it is asynchronous, when the
// parties have met and agreed.
func (e *Engine) RunExecutionPlan(ctx context.Context, request *pb.RunExecutionPlanRequest) (*pb.RunExecutionPlanResponse, error) {
	if refusal := cmp.Or(e.authenticate(ctx), e.checkCallback(request)); refusal != nil {
		return respond(request, refusal), nil
	}
	j, err := e.admit(request)
	if err != nil {
		return respond(request, statusOf(err)), nil
	}
	detach := context.AfterFunc(ctx, func() { j.Cancel(sqlerr.New(sqlerr.QueryCanceled, "the caller has gone")) })
	defer detach()
	if err = j.meet(); err != nil || !request.Async {
		defer e.forget(j)
		return j.finish(err), nil
	}
	go func() {
		defer e.forget(j) // only now, since a driver takes an unknown job for a dead one
		if err := report(e.alive, request.CallbackUrl, j.finish(nil)); err != nil {
			e.config.Log.Warn("could not report a job", "job", j.id, "error", err)
		}
	}()
	return respond(request, statusOf(nil)), nil
}

// QueryJobStatus describes a job that has not yet been answered or reported.
func (e *Engine) QueryJobStatus(ctx context.Context, request *pb.QueryJobStatusRequest) (*pb.QueryJobStatusResponse, error) {
	j, refusal := e.find(ctx, request.JobId)
	if refusal == nil && j == nil {
		refusal = newStatus(pb.Code_NOT_FOUND, "there is no job %q", request.JobId)
	}
	if refusal != nil {
		return &pb.QueryJobStatusResponse{Status: refusal}, nil
	}
	return j.status(), nil
}

// StopJob fails a job, without waiting for it.
func (e *Engine) StopJob(ctx context.Context, request *pb.StopJobRequest) (*pb.Status, error) {
	j, refusal := e.find(ctx, request.JobId)
	if j != nil {
		j.Cancel(sqlerr.New(sqlerr.QueryCanceled, "the job was stopped: %.200q", request.Reason))
	}
	return cmp.Or(refusal, statusOf(nil)), nil
}

func (e *Engine) find(ctx context.Context, id string) (*job, *pb.Status) {
	if refusal := e.authenticate(ctx); refusal != nil {
		return nil, refusal
	}
	if id == "" {
		return nil, newStatus(pb.Code_INVALID_ARGUMENT, "job_id is empty")
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.jobs[id], nil
}

func (e *Engine) authenticate(ctx context.Context) *pb.Status {
	if !e.config.Party.HasCredential() {
		return nil
	}
	given := sha256.Sum256([]byte(strings.Join(metadata.ValueFromIncomingContext(ctx, CredentialHeader), "\n")))
	wanted := sha256.Sum256([]byte(e.config.Party.credential))
	if subtle.ConstantTimeCompare(given[:], wanted[:]) == 0 {
		return newStatus(pb.Code_UNAUTHENTICATED, "the Credential header is missing or wrong")
	}
	return nil
}

func (e *Engine) checkCallback(request *pb.RunExecutionPlanRequest) *pb.Status {
	if !request.Async {
		return nil
	}
	if request.CallbackUrl == "" {
		return newStatus(pb.Code_BAD_REQUEST, "an asynchronous job needs a callback_url")
	}
	if err := e.config.Party.allowCallback(request.CallbackUrl); err != nil {
		return newStatus(pb.Code_BAD_REQUEST, "callback_url: %v", err)
	}
	return nil
}

// admit checks all of a request that can be checked alone, and registers its job.
func (e *Engine) admit(request *pb.RunExecutionPlanRequest) (*job, error) {
	j, err := newJob(e, request)
	if err != nil {
		return nil, err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	switch {
	case e.closed:
		return nil, errShutdown
	case e.jobs[j.id] != nil:
		return nil, sqlerr.New(sqlerr.DuplicateObject, "job %q is already running", j.id)
	case len(e.jobs) == MaxJobs:
		return nil, sqlerr.New(sqlerr.ConfigurationLimit, "this worker already runs %d jobs", MaxJobs)
	}
	if err := j.start(); err != nil {
		return nil, err
	}
	e.jobs[j.id] = j
	e.busy.Add(1)
	return j, nil
}

var errShutdown = sqlerr.New(sqlerr.AdminShutdown, "the worker is shutting down")

func (e *Engine) forget(j *job) {
	j.Close()
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(e.jobs, j.id)
	e.ended = append(e.ended[max(0, len(e.ended)+1-rememberedJobs):], j.info())
	e.busy.Done()
}

// Jobs lists the jobs that are running and the latest that have ended, newest first.
func (e *Engine) Jobs() []cluster.Job {
	e.mu.Lock()
	defer e.mu.Unlock()
	list := append([]cluster.Job{}, e.ended...)
	for _, j := range e.jobs {
		list = append(list, j.info())
	}
	slices.SortFunc(list, func(a, b cluster.Job) int { return b.Start.Compare(a.Start) })
	return list
}

// Close fails the running jobs, and waits for them.
func (e *Engine) Close() {
	e.mu.Lock()
	e.closed = true
	for _, j := range e.jobs {
		j.Cancel(errShutdown)
	}
	e.mu.Unlock()
	defer afterGrace(e.die)()
	e.busy.Wait()
	e.die()
	if e.hub != nil {
		e.hub.Close()
	}
}

func respond(request *pb.RunExecutionPlanRequest, status *pb.Status) *pb.RunExecutionPlanResponse {
	return &pb.RunExecutionPlanResponse{Status: status, JobId: request.GetJobParams().GetJobId(), PartyCode: request.GetJobParams().GetPartyCode()}
}

func newStatus(code pb.Code, format string, args ...any) *pb.Status {
	return &pb.Status{Code: int32(code), Message: strings.ToValidUTF8(fmt.Sprintf(format, args...), "?")}
}

// statusOf gives every failure of a job one code, as upstream does, and adds its SQLSTATE.
func statusOf(err error) *pb.Status {
	if err == nil {
		return newStatus(pb.Code_OK, "ok")
	}
	failure := sqlerr.From(err)
	return newStatus(pb.Code_UNKNOWN_ENGINE_ERROR, "%s%s%s)", failure.Message, sqlstateMark, failure.Code)
}

const sqlstateMark = " (SQLSTATE "

// StatusError returns the failure that a status describes, or nil.
func StatusError(status *pb.Status) error {
	if status.GetCode() == int32(pb.Code_OK) {
		return nil
	}
	message, code := status.Message, sqlerr.InvalidParameterValue
	if at := strings.LastIndex(message, sqlstateMark); at >= 0 {
		message, code = message[:at], sqlerr.Code(strings.TrimSuffix(message[at+len(sqlstateMark):], ")"))
	} else if status.Code == int32(pb.Code_UNAUTHENTICATED) {
		code = sqlerr.InsufficientPrivilege
	} else if status.Code == int32(pb.Code_NOT_FOUND) {
		code = sqlerr.UndefinedObject
	}
	return sqlerr.New(code, "%s (status %d)", message, status.Code)
}
