package codec

import (
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/querndb/quern/idl/quernpb"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/expr/function"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
)

const triggerVersion = 1

func (e *encoder) trigger(t *plan.Trigger) *pb.Modify_Trigger {
	m := &pb.Modify_Trigger{
		Name: t.Name, Revision: t.Revision, Fields: numbers[int32](t.Fields),
		Args: each(t.Args, encodeExpr), Changed: each(t.Changed, encodeExpr), Row: each(t.Row, encodeExpr),
	}
	if t.Into != nil {
		m.Into = e.modify(t.Into)
	}
	return m
}

func (d *decoder) trigger(m *pb.Modify_Trigger) *plan.Trigger {
	t := &plan.Trigger{
		Name: m.Name, Revision: m.Revision, Fields: numbers[int](m.Fields),
		Args: each(m.Args, d.expr), Changed: each(m.Changed, d.expr), Row: each(m.Row, d.expr),
	}
	if m.Into != nil {
		t.Into = d.modify(m.Into)
	}
	return t
}

// MarshalTrigger returns the triggerInformation of createTriggerInstance.
func MarshalTrigger(t cluster.Trigger) ([]byte, error) {
	return proto.Marshal(&pb.TriggerInformation{
		Version: triggerVersion, Name: t.Name, Entry: t.Entry, After: t.After, Stateful: t.Stateful, Optimistic: t.Optimistic,
		MemoryLimit: t.Limits.Memory, TimeLimitMicros: t.Limits.Time.Microseconds(),
		Revision: t.Revision, Params: each(t.Params, encodeType), Emits: each(t.Emits, encodeType),
		Inactive: !t.Active, Home: t.Home.Address, Tenure: t.Home.Tenure,
	})
}

// UnmarshalTrigger undoes MarshalTrigger. It also returns the arguments that an outside client gives.
func UnmarshalTrigger(body []byte) (_ cluster.Trigger, arguments []string, err error) {
	var m pb.TriggerInformation
	if proto.Unmarshal(body, &m) != nil || m.Version != triggerVersion || m.Name == "" {
		return cluster.Trigger{}, nil, sqlerr.New(sqlerr.ProtocolViolation, "triggerInformation must be a quern.v1.TriggerInformation of version %d, with a name", triggerVersion)
	}
	var d decoder
	carrier := func(m *pb.Type) types.Type {
		t := d.typ(m)
		d.require(function.Carrier(t).Equal(t), "a module cannot take one of its types")
		return t
	}
	d.require(m.MemoryLimit >= 0 && m.TimeLimitMicros >= 0 && m.TimeLimitMicros < types.MicrosPerDay, "a limit is out of range")
	t := cluster.Trigger{
		Name: m.Name, Revision: m.Revision, Entry: m.Entry, After: m.After, Stateful: m.Stateful, Optimistic: m.Optimistic,
		Limits: function.Limits{Memory: m.MemoryLimit, Time: time.Duration(m.TimeLimitMicros) * time.Microsecond},
		Params: each(m.Params, carrier), Emits: each(m.Emits, carrier),
		Active: !m.Inactive, Home: cluster.Home{Address: m.Home, Tenure: m.Tenure},
	}
	if d.err != nil {
		return cluster.Trigger{}, nil, sqlerr.New(sqlerr.ProtocolViolation, "triggerInformation is not valid: %v", d.err)
	}
	return t, m.Arguments, nil
}
