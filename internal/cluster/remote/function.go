package remote

import (
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/querndb/quern/idl/common"
	"github.com/querndb/quern/idl/datanode"
	pb "github.com/querndb/quern/idl/quernpb"
	"github.com/querndb/quern/internal/rpc"
	"github.com/querndb/quern/internal/sqlerr"
)

// CreateFunction sends a function's module, and waits until it is compiled.
func (w *Worker) CreateFunction(ctx context.Context, name string, module []byte) error {
	information, err := proto.Marshal(&pb.FunctionInformation{Version: 1, Name: name})
	if err != nil {
		return err
	}
	var status common.TSStatus
	request := &datanode.TCreateFunctionInstanceReq{UdfInformation: information, JarFile: module}
	if err := w.plans.Call(ctx, w.address, "createFunction", request, &status); err != nil || status.Code == rpc.StatusSuccess {
		return err
	}
	return sqlerr.New(sqlerr.Internal, "worker %s refused function %s: %s", w.address, name, status.GetMessage())
}

// DropFunction has the worker forget a function.
func (w *Worker) DropFunction(ctx context.Context, name string) error {
	var status common.TSStatus
	request := &datanode.TDropFunctionInstanceReq{FunctionName: name, NeedToDeleteJar: true}
	if err := w.control.Call(ctx, w.address, "dropFunction", request, &status); err != nil || status.Code == rpc.StatusSuccess {
		return err
	}
	return sqlerr.New(sqlerr.UndefinedFunction, "%s", status.GetMessage())
}
