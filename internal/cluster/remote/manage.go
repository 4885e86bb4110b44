package remote

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/querndb/quern/idl/quernpb"
)

// A Manager is the calls that a node may make on a coordinator besides those of
// cluster.Coordinator. ServeCoordinator serves them if its coordinator has them.
type Manager interface {
	// AwaitWorkers returns once n workers take queries.
	AwaitWorkers(ctx context.Context, n int) error
	// ForgetLogins ends the bearer tokens of a role and of its members.
	ForgetLogins(ctx context.Context, role string) error
}

// AwaitWorkers waits for as long as ctx lasts.
func (c *Coordinator) AwaitWorkers(ctx context.Context, n int) error {
	_, err := c.client.AwaitWorkers(ctx, &pb.AwaitWorkersRequest{Workers: int32(n)})
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// ForgetLogins implements Manager.
func (c *Coordinator) ForgetLogins(ctx context.Context, role string) error {
	return c.call(ctx, func(ctx context.Context) error {
		_, err := c.client.ForgetLogins(ctx, &pb.ForgetLoginsRequest{Role: role})
		return err
	})
}

func (s coordinatorService) manage(call func(Manager) error) error {
	if manager, ok := s.coordinator.(Manager); ok {
		return call(manager)
	}
	return status.Error(codes.Unimplemented, "this coordinator only takes registrations and reports")
}

func (s coordinatorService) AwaitWorkers(ctx context.Context, m *pb.AwaitWorkersRequest) (*pb.AwaitWorkersResponse, error) {
	return new(pb.AwaitWorkersResponse), s.manage(func(c Manager) error { return c.AwaitWorkers(ctx, int(m.Workers)) })
}

func (s coordinatorService) ForgetLogins(ctx context.Context, m *pb.ForgetLoginsRequest) (*pb.ForgetLoginsResponse, error) {
	return new(pb.ForgetLoginsResponse), s.manage(func(c Manager) error { return c.ForgetLogins(ctx, m.Role) })
}
