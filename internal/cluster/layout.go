package cluster

import (
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
)

// A Layout is a query's instances, with the channels between them.
type Layout struct {
	// Instances[f][i] is instance i of fragment f. The caller adds the splits.
	Instances [][]*Instance
	// Result is the coordinator's end of plan.ResultExchange, for
	// exchange.Manager.OpenResult.
	Result *Instance
}

// Lay makes an instance of fragment f at each exchange address in places[f], and
// joins them. All take their query id, settings, trace and owner from template,
// whose Address is the coordinator's.
func Lay(template Instance, fragments []*plan.Fragment, places [][]string) (*Layout, error) {
	layout := &Layout{Instances: make([][]*Instance, len(fragments))}
	layout.Result = template.place(resultFragment(fragments[0]), []string{template.Address})[0]
	receivers := map[plan.ExchangeID][]*Instance{plan.ResultExchange: {layout.Result}}
	outputs := make([][]plan.ExchangeID, len(fragments))
	for f, fragment := range fragments {
		layout.Instances[f] = template.place(fragment, places[f])
		var inputs []plan.ExchangeID
		outputs[f], inputs = Edges(fragment)
		for _, id := range inputs {
			if receivers[id] != nil {
				return nil, sqlerr.New(sqlerr.Internal, "exchange %d is received twice", id)
			}
			receivers[id] = layout.Instances[f]
		}
	}
	for f, ids := range outputs {
		for _, id := range ids {
			if receivers[id] == nil {
				return nil, sqlerr.New(sqlerr.Internal, "exchange %d is sent twice, or never received", id)
			}
			connect(id, layout.Instances[f], receivers[id])
			delete(receivers, id)
		}
	}
	for id := range receivers {
		return nil, sqlerr.New(sqlerr.Internal, "exchange %d is never sent", id)
	}
	return layout, nil
}

// resultFragment returns a fragment that only receives what top sends as the result.
func resultFragment(top *plan.Fragment) *plan.Fragment {
	receive := &plan.Receive{Exchange: plan.ResultExchange}
	for _, root := range top.Roots {
		if send, ok := root.Op.(*plan.Send); ok && send.Exchange == plan.ResultExchange {
			receive.Out = root.Columns()
		}
	}
	return &plan.Fragment{ID: ResultFragment, Roots: []*plan.Node{plan.New(receive)}, Single: true}
}

func (template *Instance) place(fragment *plan.Fragment, addresses []string) []*Instance {
	instances := make([]*Instance, len(addresses))
	for i, address := range addresses {
		instance := *template
		instance.ID.Fragment, instance.ID.Index = fragment.ID, int32(i)
		instance.Count, instance.Fragment, instance.Address = len(addresses), fragment, address
		instance.Splits = map[plan.NodeID][]plan.Split{}
		instance.Outputs, instance.Inputs = map[plan.ExchangeID][]Peer{}, map[plan.ExchangeID][]Peer{}
		instances[i] = &instance
	}
	return instances
}

func connect(id plan.ExchangeID, senders, receivers []*Instance) {
	for _, from := range senders {
		var channel int32
		for _, peers := range from.Outputs {
			channel += int32(len(peers))
		}
		for _, to := range receivers {
			from.Outputs[id] = append(from.Outputs[id], Peer{ID: to.ID, Address: to.Address, Channel: channel, Eager: true})
			to.Inputs[id] = append(to.Inputs[id], Peer{ID: from.ID, Address: from.Address, Channel: channel})
			channel++
		}
	}
}
