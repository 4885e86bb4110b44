package datanode

import (
	"context"
	"errors"

	"github.com/querndb/quern/idl/common"
	"github.com/querndb/quern/internal/rpc"
)

// statusCalls are the unsupported calls whose result is a TSStatus.
var statusCalls = []string{
	"setSpaceQuota", "setThrottleQuota",

	"createTriggerInstance", "activeTriggerInstance", "inactiveTriggerInstance",
	"dropTriggerInstance", "updateTriggerLocation",
}

// addUnsupported adds the rest of IDataNodeRPCService. Each call answers
// UNSUPPORTED_OPERATION: in its result if that has room for a status, else as an exception.
func addUnsupported(service rpc.Service) {
	refusal := func(name string) *common.TSStatus {
		return statusOf(rpc.StatusUnsupported, "UNSUPPORTED_OPERATION: %s is not supported", name)
	}
	answer := func(name string, result func(*common.TSStatus) rpc.Message) {
		service[name] = rpc.HandleBare(func(context.Context) (rpc.Message, error) { return result(refusal(name)), nil })
	}
	for _, name := range statusCalls {
		answer(name, func(s *common.TSStatus) rpc.Message { return s })
	}
	for _, name := range []string{"fireTrigger"} {
		service[name] = rpc.HandleBare(func(context.Context) (rpc.Message, error) { return nil, errors.New(refusal(name).GetMessage()) })
	}
}
