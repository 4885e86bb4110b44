package remote

import (
	"context"
	"crypto/tls"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"

	pb "github.com/querndb/quern/idl/quernpb"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/cluster/codec"
	"github.com/querndb/quern/internal/sqlerr"
)

// Patience is how long a call waits for a coordinator that cannot be reached.
const Patience = 10 * time.Second

const (
	// window is fixed, which spares every call the ping by which gRPC would measure the link.
	window = 1 << 20
	// maxRequestBytes bounds a worker's message, which holds profiles or a statement.
	maxRequestBytes = 64 << 20
	// A statement has no deadline, so only pings show that the other machine has vanished.
	// gRPC sends none unasked for two hours, and a server drops a client that sends more than it allows.
	workerPing, workerPingTimeout           = 10 * time.Second, 30 * time.Second
	coordinatorPing, coordinatorPingTimeout = 30 * time.Second, 90 * time.Second
)

// reconnect tries again quickly, so that a coordinator that restarts soon has its workers.
var reconnect = grpc.ConnectParams{
	Backoff:           backoff.Config{BaseDelay: 20 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second},
	MinConnectTimeout: Patience,
}

// A Coordinator is a cluster.Coordinator in another process.
type Coordinator struct {
	conn   *grpc.ClientConn
	client pb.CoordinatorClient
}

// NewCoordinator returns the coordinator at address, without dialling. config may be nil.
func NewCoordinator(address string, config *tls.Config) (*Coordinator, error) {
	return newCoordinator(address, config, grpc.EmptyDialOption{})
}

func newCoordinator(address string, config *tls.Config, dialing grpc.DialOption) (*Coordinator, error) {
	security := insecure.NewCredentials()
	if config != nil {
		security = credentials.NewTLS(config)
	}
	conn, err := grpc.NewClient("passthrough:///"+address, dialing,
		grpc.WithTransportCredentials(security), grpc.WithConnectParams(reconnect), grpc.WithNoProxy(),
		grpc.WithStaticStreamWindowSize(window), grpc.WithStaticConnWindowSize(window),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: workerPing, Timeout: workerPingTimeout}),
		grpc.WithDefaultCallOptions(grpc.WaitForReady(true)))
	if err != nil {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "bad coordinator address %q: %w", address, err)
	}
	return &Coordinator{conn: conn, client: pb.NewCoordinatorClient(conn)}, nil
}

// Close closes the connection, and fails the calls in progress.
func (c *Coordinator) Close() { _ = c.conn.Close() } // fails only if it was closed before

// Register offers a worker.
func (c *Coordinator) Register(ctx context.Context, r cluster.Registration) (incarnation cluster.Incarnation, err error) {
	request := &pb.RegisterRequest{
		Incarnation: string(r.Incarnation), Datanode: r.DataNode, Exchange: r.Exchange, Mode: string(r.Mode),
		Pid: int32(r.PID), Threads: int32(r.Threads), Memory: r.Memory, Http: r.HTTP, Views: r.Views,
		Raft: r.Raft, Container: r.Container, Node: int32(r.Node), Cluster: r.Cluster, Routes: r.Routes, Disabled: r.Disabled,
	}
	for _, job := range r.Jobs[:min(len(r.Jobs), cluster.MaxJobs)] {
		request.Jobs = append(request.Jobs, &pb.Job{
			Id: strings.ToValidUTF8(job.ID, "?"), Kind: job.Kind, State: job.State, StartUnixMillis: job.Start.UnixMilli(), Progress: job.Progress,
		})
	}
	err = c.call(ctx, func(ctx context.Context) error {
		reply, err := c.client.Register(ctx, request)
		incarnation = cluster.Incarnation(reply.GetIncarnation())
		return err
	})
	return incarnation, err
}

// Report tells of instances that have ended.
func (c *Coordinator) Report(ctx context.Context, reports ...cluster.Report) error {
	request := &pb.ReportRequest{Reports: codec.EncodeReports(reports)}
	return c.call(ctx, func(ctx context.Context) error {
		_, err := c.client.Report(ctx, request)
		return err
	})
}

// call repeats an attempt whose connection broke under it.
func (c *Coordinator) call(ctx context.Context, attempt func(context.Context) error) error {
	const attempts = 3
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	err := attempt(ctx)
	for made := 1; made < attempts && status.Code(err) == codes.Unavailable; made++ {
		err = attempt(ctx)
	}
	switch failure := status.Convert(err); failure.Code() {
	case codes.OK:
		return nil
	case codes.Unavailable, codes.DeadlineExceeded, codes.Canceled:
		return sqlerr.New(sqlerr.ConnectionFailure, "cannot reach the coordinator: %s", failure.Message())
	case codes.FailedPrecondition:
		return sqlerr.New(sqlerr.ForeignDirectory, "%s", failure.Message())
	default:
		return sqlerr.New(sqlerr.ProtocolViolation, "the coordinator refused a call: %s", failure.Message())
	}
}

// NewServer returns a server that suits the connections of NewCoordinator.
func NewServer(options ...grpc.ServerOption) *grpc.Server {
	return grpc.NewServer(append([]grpc.ServerOption{
		grpc.MaxRecvMsgSize(maxRequestBytes), grpc.StaticStreamWindowSize(window), grpc.StaticConnWindowSize(window),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: coordinatorPing, Timeout: coordinatorPingTimeout}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: workerPing / 2, PermitWithoutStream: true}),
		grpc.NumStreamWorkers(4), // they spare each report a new goroutine's stack
	}, options...)...)
}

// ServeCoordinator adds to a gRPC server the service by which workers reach coordinator.
func ServeCoordinator(server grpc.ServiceRegistrar, coordinator cluster.Coordinator) {
	pb.RegisterCoordinatorServer(server, coordinatorService{coordinator: coordinator})
}

type coordinatorService struct {
	pb.UnimplementedCoordinatorServer
	coordinator cluster.Coordinator
}

func (s coordinatorService) Register(ctx context.Context, m *pb.RegisterRequest) (*pb.RegisterResponse, error) {
	if m.Incarnation == "" || m.Datanode == "" || m.Exchange == "" {
		return nil, status.Error(codes.InvalidArgument, "a worker needs an incarnation and both its addresses")
	}
	incarnation, err := s.coordinator.Register(ctx, cluster.Registration{
		Incarnation: cluster.Incarnation(m.Incarnation), DataNode: m.Datanode, Exchange: m.Exchange, Mode: cluster.Mode(m.Mode),
		PID: int(m.Pid), Threads: int(m.Threads), Memory: m.Memory, HTTP: m.Http, Views: m.Views, Jobs: decodeJobs(m.Jobs),
		Raft: m.Raft, Container: m.Container, Node: cluster.NodeID(m.Node), Cluster: m.Cluster, Routes: m.Routes, Disabled: m.Disabled,
	})
	if sqlerr.CodeOf(err) == sqlerr.ForeignDirectory {
		return nil, status.Error(codes.FailedPrecondition, err.Error())
	}
	return &pb.RegisterResponse{Incarnation: string(incarnation)}, err
}

func decodeJobs(messages []*pb.Job) (jobs []cluster.Job) {
	for _, m := range messages[:min(len(messages), cluster.MaxJobs)] {
		job := cluster.Job{ID: m.Id, Kind: m.Kind, State: m.State, Start: time.UnixMilli(m.StartUnixMillis)}
		if m.Progress > 0 { // and so not NaN
			job.Progress = min(m.Progress, 1)
		}
		jobs = append(jobs, job)
	}
	return jobs
}

func (s coordinatorService) Report(ctx context.Context, m *pb.ReportRequest) (*pb.ReportResponse, error) {
	reports, err := codec.DecodeReports(m.Reports)
	if err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	return new(pb.ReportResponse), s.coordinator.Report(ctx, reports...)
}
