package remote

import (
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/querndb/quern/idl/common"
	"github.com/querndb/quern/idl/datanode"
	pb "github.com/querndb/quern/idl/quernpb"
	"github.com/querndb/quern/internal/rpc"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/wasm"
)

// CreateFunction sends a function's module, and waits until it is compiled.
func (w *Worker) CreateFunction(ctx context.Context, name string, module []byte) error {
	method, request, err := installing(name, module)
	if err != nil {
		return err
	}
	var status common.TSStatus
	if err := w.plans.Call(ctx, w.address, method, request, &status); err != nil || status.Code == rpc.StatusSuccess {
		return err
	}
	return sqlerr.New(sqlerr.Internal, "worker %s refused function %s: %s", w.address, name, status.GetMessage())
}

// installing returns the call that carries a module, which is another for a pipe's plugin.
func installing(name string, module []byte) (method string, request rpc.Message, err error) {
	if _, isPlugin := wasm.PluginOf(name); isPlugin {
		meta, err := proto.Marshal(&pb.PipePluginMeta{Version: 1, Name: name})
		return "createPipePlugin", &datanode.TCreatePipePluginInstanceReq{PipePluginMeta: meta, JarFile: module}, err
	}
	information, err := proto.Marshal(&pb.FunctionInformation{Version: 1, Name: name})
	return "createFunction", &datanode.TCreateFunctionInstanceReq{UdfInformation: information, JarFile: module}, err
}

// DropFunction has the worker forget a function.
func (w *Worker) DropFunction(ctx context.Context, name string) error {
	var status common.TSStatus
	method, request := "dropFunction", rpc.Message(&datanode.TDropFunctionInstanceReq{FunctionName: name, NeedToDeleteJar: true})
	if _, isPlugin := wasm.PluginOf(name); isPlugin {
		method, request = "dropPipePlugin", &datanode.TDropPipePluginInstanceReq{PipePluginName: name, NeedToDeleteJar: true}
	}
	if err := w.control.Call(ctx, w.address, method, request, &status); err != nil || status.Code == rpc.StatusSuccess {
		return err
	}
	return sqlerr.New(sqlerr.UndefinedFunction, "%s", status.GetMessage())
}
