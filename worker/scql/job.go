package scql

import (
	"context"
	"crypto/rand"
	"fmt"
	"strconv"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/querndb/quern/idl/scql"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/telemetry"
	"github.com/querndb/quern/worker"
	"github.com/querndb/quern/worker/scql/graph"
	"github.com/querndb/quern/worker/scql/link"
)

// A job is this party's part of one plan. One goroutine at a time calls start, meet and
// finish, in that order; any may ask how it stands.
type job struct {
	*worker.Job
	*terms
	engine  *Engine
	request *pb.RunExecutionPlanRequest
	plan    *graph.Plan
	began   time.Time
	span    telemetry.Span
	traffic link.Traffic

	mesh *link.Mesh
	salt []byte

	mu    sync.Mutex
	state pb.JobState
	// executed counts the nodes that have run, and stage is the one that is running.
	executed int
	stage    *pb.StageInfo
	end      time.Time
	failure  sqlerr.Code
}

func newJob(e *Engine, request *pb.RunExecutionPlanRequest) (j *job, err error) {
	j = &job{engine: e, request: request, began: time.Now(), state: pb.JobState_JOB_INITIALIZED}
	if j.terms, err = readTerms(request, &e.config.Party); err != nil {
		return nil, err
	}
	j.plan, err = graph.Compile(request.Graph, graph.Setting{Parties: j.codes(), Self: j.self, Zone: j.zone, Offer: e.config.Party.offer})
	return j, err
}

func (j *job) start() (err error) {
	ctx, span := telemetry.StartJob(context.Background(), j.id, j.parties[j.self].Code)
	if j.Job, err = j.engine.worker.Admit(ctx, "job "+strconv.Quote(j.id)); err != nil {
		span.End(err)
	}
	j.span = span
	return err
}

// meet links the parties, and checks that they mean to run the same plan.
func (j *job) meet() (err error) {
	j.mesh, err = j.engine.hub.Join(j.Context(), link.Config{
		Job: j.id, Parties: j.parties, Self: j.self, Timeout: j.timeout,
		Memory: j.Memory(), Fail: j.Cancel, Traffic: &j.traffic, Observe: j.engine.observe,
	})
	if err == nil {
		j.salt, err = j.agree([]byte(rand.Text()))
	}
	return err
}

// finish runs the plan, unless the job has failed already, and frees all but its result.
func (j *job) finish(err error) *pb.RunExecutionPlanResponse {
	var result graph.Result
	if err == nil {
		result, err = j.plan.Run(graph.Resources{Job: j.Job, Mesh: j.mesh, Salt: j.salt, OnStage: j.enter})
	}
	if err == nil {
		err = j.mesh.Finish()
	}
	if err != nil {
		j.Cancel(err)
		result = graph.Result{}
	}
	if j.mesh != nil {
		j.mesh.Close()
	}
	j.conclude(err)
	response := respond(j.request, statusOf(err))
	response.OutColumns, response.NumRowsAffected = result.Columns, result.RowsWritten
	return response
}

func (j *job) enter(index int, name, operator string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.state, j.executed = pb.JobState_JOB_RUNNING, index
	j.stage = &pb.StageInfo{Name: name, Summary: operator, StartTime: timestamppb.Now()}
}

// conclude logs no message, since one may quote data.
func (j *job) conclude(err error) {
	j.span.End(err)
	j.mu.Lock()
	defer j.mu.Unlock()
	j.state, j.stage, j.end, j.failure = pb.JobState_JOB_FAILED, nil, time.Now(), sqlerr.CodeOf(err)
	if err == nil {
		j.state, j.executed = pb.JobState_JOB_SUCCEEDED, j.plan.Stages()
	}
	j.engine.config.Log.Info("a job ended", "job", j.id, "state", j.state, "sqlstate", j.failure, "time", j.end.Sub(j.began),
		"sent", j.traffic.SentBytes.Load(), "received", j.traffic.ReceivedBytes.Load(), "peak_memory", j.Memory().Peak())
}

func (j *job) status() *pb.QueryJobStatusResponse {
	j.mu.Lock()
	defer j.mu.Unlock()
	progress := &pb.JobProgress{
		StartTime: timestamppb.New(j.began), StagesCount: int32(j.plan.Stages()), ExecutedStages: int32(j.executed),
		IoStats: &pb.IOStats{
			SendBytes: j.traffic.SentBytes.Load(), RecvBytes: j.traffic.ReceivedBytes.Load(),
			SendActions: j.traffic.Sent.Load(), RecvActions: j.traffic.Received.Load(),
		},
	}
	if j.stage != nil {
		progress.RunningStages = []*pb.StageInfo{j.stage}
	}
	return &pb.QueryJobStatusResponse{Status: statusOf(nil), JobState: j.state, Progress: progress}
}

// info describes the job to an operator, with nothing of its data.
func (j *job) info() cluster.Job {
	j.mu.Lock()
	defer j.mu.Unlock()
	info := cluster.Job{ID: j.id, Kind: "scql", State: "meeting", Start: j.began, Progress: float64(j.executed) / float64(max(j.plan.Stages(), 1))}
	switch j.state {
	case pb.JobState_JOB_RUNNING:
		info.State = "running"
	case pb.JobState_JOB_SUCCEEDED:
		info.State = "succeeded"
	case pb.JobState_JOB_FAILED:
		info.State = fmt.Sprintf("failed (%s)", j.failure)
	default:
	}
	return info
}
