package remote

import (
	"context"

	"github.com/querndb/quern/idl/common"
	"github.com/querndb/quern/idl/datanode"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/cluster/codec"
	"github.com/querndb/quern/internal/rpc"
	"github.com/querndb/quern/internal/sqlerr"
)

// The values of triggerEvent.
const (
	BeforeInsert = iota
	AfterInsert
)

// The values of fireResult.
const (
	FireSucceeded = iota
	FireFailedContinue
	FireFailedStop
)

// Triggers returns the worker's triggers.
func (w *Worker) Triggers() cluster.Triggers { return TriggersAt(w.plans, w.address) }

// TriggersAt returns those of the worker whose IDataNodeRPCService is at address.
func TriggersAt(client *rpc.Client, address string) cluster.Triggers {
	return triggers{client, address}
}

type triggers struct {
	client  *rpc.Client
	address string
}

func (t triggers) call(ctx context.Context, method string, request rpc.Message) error {
	var status common.TSStatus
	if err := t.client.Call(ctx, t.address, method, request, &status); err != nil {
		return err
	}
	return rpc.FromStatus(&status)
}

func (t triggers) CreateTrigger(ctx context.Context, trigger cluster.Trigger, module []byte) error {
	information, err := codec.MarshalTrigger(trigger)
	if err != nil {
		return err
	}
	return t.call(ctx, "createTriggerInstance", &datanode.TCreateTriggerInstanceReq{TriggerInformation: information, JarFile: module, Direct: new(true)})
}

func (t triggers) ActivateTrigger(ctx context.Context, name string, active bool) error {
	if active {
		return t.call(ctx, "activeTriggerInstance", &datanode.TActiveTriggerInstanceReq{TriggerName: name, Direct: new(true)})
	}
	return t.call(ctx, "inactiveTriggerInstance", &datanode.TInactiveTriggerInstanceReq{TriggerName: name, Direct: new(true)})
}

func (t triggers) MoveTrigger(ctx context.Context, name string, home cluster.Home) error {
	location := rpc.Location(cluster.Node{DataNode: home.Address})
	return t.call(ctx, "updateTriggerLocation", &datanode.TUpdateTriggerLocationReq{TriggerName: name, NewLocation_: location, Direct: new(true), Tenure: &home.Tenure})
}

func (t triggers) DropTrigger(ctx context.Context, name string) error {
	return t.call(ctx, "dropTriggerInstance", &datanode.TDropTriggerInstanceReq{TriggerName: name, NeedToDeleteJarFile: true, Direct: new(true)})
}

func (t triggers) FireTrigger(ctx context.Context, firing cluster.Firing) (cluster.Fired, error) {
	request := &datanode.TFireTriggerReq{TriggerName: firing.Name, Tablet: firing.Tablet, TriggerEvent: BeforeInsert, Revision: &firing.Revision}
	if firing.After {
		request.TriggerEvent = AfterInsert
	}
	var reply datanode.TFireTriggerResp
	switch err := t.client.Call(ctx, t.address, "fireTrigger", request, &reply); {
	case err != nil:
		return cluster.Fired{}, err
	case !reply.FoundExecutor:
		return cluster.Fired{}, sqlerr.New(sqlerr.UndefinedObject, "worker %s does not run trigger %s", t.address, firing.Name)
	case reply.Failure != nil:
		return cluster.Fired{Failure: rpc.FromFailure(reply.Failure), Ignore: reply.FireResult_ == FireFailedContinue}, nil
	}
	return cluster.Fired{Columns: reply.Columns}, nil
}
