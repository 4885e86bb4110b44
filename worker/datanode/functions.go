package datanode

import (
	"context"

	"google.golang.org/protobuf/proto"

	idl "github.com/querndb/quern/idl/datanode"
	pb "github.com/querndb/quern/idl/quernpb"
	"github.com/querndb/quern/internal/rpc"
)

// IoTDB's CREATE_UDF_ON_DATANODE_ERROR and DROP_UDF_ON_DATANODE_ERROR.
const statusFunctionNotCreated, statusFunctionNotDropped = 1202, 1203

func (n *node) createFunction(ctx context.Context, request *idl.TCreateFunctionInstanceReq) (rpc.Message, error) {
	var information pb.FunctionInformation
	if proto.Unmarshal(request.UdfInformation, &information) != nil || information.Version != 1 || information.Name == "" {
		return statusOf(statusFunctionNotCreated, "udfInformation must be a quern.v1.FunctionInformation of version 1, with a name"), nil
	}
	if err := n.worker.CreateFunction(ctx, information.Name, request.JarFile); err != nil {
		return statusOf(statusFunctionNotCreated, "%v", err), nil
	}
	return success(), nil
}

// dropFunction ignores needToDeleteJar: a module goes with the last function that has it.
func (n *node) dropFunction(ctx context.Context, request *idl.TDropFunctionInstanceReq) (rpc.Message, error) {
	if err := n.worker.DropFunction(ctx, request.FunctionName); err != nil {
		return statusOf(statusFunctionNotDropped, "%v", err), nil
	}
	return success(), nil
}
