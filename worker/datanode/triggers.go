package datanode

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"strings"

	idl "github.com/querndb/quern/idl/datanode"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/cluster/codec"
	"github.com/querndb/quern/internal/cluster/remote"
	"github.com/querndb/quern/internal/rpc"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/sqltext"
	"github.com/querndb/quern/internal/wasm"
)

// IoTDB's codes for the failures of the trigger calls. inactiveTriggerInstance has none of its own.
const (
	statusTriggerNotCreated   = 1305
	statusTriggerNotActivated = 1306
	statusTriggerNotDropped   = 1307
	statusTriggerNotMoved     = 1308
)

// triggerConnections are to each other worker, so that one slow trigger does not hold up the rest there.
const triggerConnections = 16

// addTriggerCalls adds calls that act on this worker if they are direct. Those of an outside
// client become SQL, so that the coordinator records them and tells every worker.
func (n *node) addTriggerCalls(service rpc.Service) {
	maps.Copy(service, rpc.Service{
		"createTriggerInstance": rpc.Handle(func(ctx context.Context, r *idl.TCreateTriggerInstanceReq) (rpc.Message, error) {
			return rpc.Status(statusTriggerNotCreated, n.createTrigger(ctx, r)), nil
		}),
		"activeTriggerInstance": rpc.Handle(func(ctx context.Context, r *idl.TActiveTriggerInstanceReq) (rpc.Message, error) {
			return rpc.Status(statusTriggerNotActivated, n.activateTrigger(ctx, r.TriggerName, true, r.GetDirect())), nil
		}),
		"inactiveTriggerInstance": rpc.Handle(func(ctx context.Context, r *idl.TInactiveTriggerInstanceReq) (rpc.Message, error) {
			return rpc.Status(rpc.StatusFailed, n.activateTrigger(ctx, r.TriggerName, false, r.GetDirect())), nil
		}),
		"dropTriggerInstance": rpc.Handle(func(ctx context.Context, r *idl.TDropTriggerInstanceReq) (rpc.Message, error) {
			return rpc.Status(statusTriggerNotDropped, n.dropTrigger(ctx, r)), nil
		}),
		"updateTriggerLocation": rpc.Handle(func(ctx context.Context, r *idl.TUpdateTriggerLocationReq) (rpc.Message, error) {
			return rpc.Status(statusTriggerNotMoved, n.moveTrigger(ctx, r)), nil
		}),
		"fireTrigger": rpc.Handle(n.fireTrigger),
	})
}

// maxNameBytes is where SQL cuts a name.
const maxNameBytes = 63

// triggerNames are the parts of a trigger's name, as SQL.
type triggerNames struct{ table, trigger, function string }

func namesOfTrigger(name string) (triggerNames, error) {
	schema, table, trigger, ok := cluster.SplitTriggerName(name)
	if !ok {
		return triggerNames{}, sqlerr.New(sqlerr.InvalidParameterValue, "a trigger's name must be SCHEMA.TABLE.TRIGGER, not %.200q", name)
	}
	within, function := sqltext.Name(schema)+".", table+"."+trigger
	if len(function) > maxNameBytes || strings.Contains(table, ".") { // it might be another trigger's too
		function = "trigger " + wasm.HashOf([]byte(name))[:32]
	}
	return triggerNames{within + sqltext.Name(table), sqltext.Name(trigger), within + sqltext.Name(function)}, nil
}

func (n *node) createTrigger(ctx context.Context, request *idl.TCreateTriggerInstanceReq) error {
	t, arguments, err := codec.UnmarshalTrigger(request.TriggerInformation)
	if err != nil {
		return err
	}
	if request.GetDirect() {
		return n.worker.Triggers().CreateTrigger(ctx, t, request.JarFile)
	}
	names, err := namesOfTrigger(t.Name)
	if err != nil {
		return err
	}
	err = n.call(ctx, fmt.Sprintf(`CREATE OR REPLACE FUNCTION %s() RETURNS trigger LANGUAGE wasm SET stateful = %t SET optimistic = %t
		SET memory_limit = '%d' SET time_limit = '%d microseconds' AS '\x%x', %s`, names.function, t.Stateful, t.Optimistic,
		cmp.Or(t.Limits.Memory, wasm.DefaultLimits.Memory), cmp.Or(t.Limits.Time, wasm.DefaultLimits.Time).Microseconds(), request.JarFile, sqltext.Literal(t.Entry)))
	if err != nil {
		return err
	}
	timing := "BEFORE"
	if t.After {
		timing = "AFTER"
	}
	for i, argument := range arguments {
		arguments[i] = sqltext.Literal(argument)
	}
	err = n.call(ctx, fmt.Sprintf("CREATE OR REPLACE TRIGGER %s %s INSERT ON %s FOR EACH ROW EXECUTE FUNCTION %s(%s)",
		names.trigger, timing, names.table, names.function, strings.Join(arguments, ", ")))
	if err != nil {
		_ = n.call(ctx, "DROP FUNCTION "+names.function) // it stays if an earlier trigger has it
	}
	return err
}

func (n *node) activateTrigger(ctx context.Context, name string, active, direct bool) error {
	if direct {
		return n.worker.Triggers().ActivateTrigger(ctx, name, active)
	}
	names, err := namesOfTrigger(name)
	if err != nil {
		return err
	}
	if active {
		return n.call(ctx, "ALTER TABLE "+names.table+" ENABLE TRIGGER "+names.trigger)
	}
	return n.call(ctx, "ALTER TABLE "+names.table+" DISABLE TRIGGER "+names.trigger)
}

func (n *node) dropTrigger(ctx context.Context, request *idl.TDropTriggerInstanceReq) error {
	if request.GetDirect() {
		return n.worker.Triggers().DropTrigger(ctx, request.TriggerName)
	}
	names, err := namesOfTrigger(request.TriggerName)
	if err == nil {
		err = n.call(ctx, "DROP TRIGGER IF EXISTS "+names.trigger+" ON "+names.table)
	}
	if err == nil && request.NeedToDeleteJarFile {
		err = n.call(ctx, "DROP FUNCTION IF EXISTS "+names.function)
	}
	return err
}

func (n *node) moveTrigger(ctx context.Context, request *idl.TUpdateTriggerLocationReq) error {
	address := rpc.FromLocation(request.NewLocation_).DataNode
	if request.GetDirect() {
		return n.worker.Triggers().MoveTrigger(ctx, request.TriggerName, cluster.Home{Address: address, Tenure: request.GetTenure()})
	}
	return n.call(ctx, "CALL move_trigger($1, $2)", request.TriggerName, address)
}

func (n *node) fireTrigger(ctx context.Context, request *idl.TFireTriggerReq) (rpc.Message, error) {
	if request.TriggerEvent != remote.BeforeInsert && request.TriggerEvent != remote.AfterInsert {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "triggerEvent must be 0 for before or 1 for after, not %d", request.TriggerEvent)
	}
	firing := cluster.Firing{Name: request.TriggerName, Revision: request.GetRevision(), After: request.TriggerEvent == remote.AfterInsert, Tablet: request.Tablet}
	switch fired, err := n.worker.Triggers().FireTrigger(ctx, firing); {
	case sqlerr.CodeOf(err) == sqlerr.UndefinedObject:
		return &idl.TFireTriggerResp{FireResult_: remote.FireFailedContinue}, nil
	case err != nil:
		return nil, err
	case fired.Failure == nil:
		return &idl.TFireTriggerResp{FoundExecutor: true, FireResult_: remote.FireSucceeded, Columns: fired.Columns}, nil
	case fired.Ignore:
		return &idl.TFireTriggerResp{FoundExecutor: true, FireResult_: remote.FireFailedContinue, Failure: rpc.Failure(sqlerr.From(fired.Failure))}, nil
	default:
		return &idl.TFireTriggerResp{FoundExecutor: true, FireResult_: remote.FireFailedStop, Failure: rpc.Failure(sqlerr.From(fired.Failure))}, nil
	}
}
