package quotas

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/coordinator/procedure"
	"github.com/querndb/quern/internal/bytesize"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/quota"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
)

const (
	setThrottleQuota = "set_throttle_quota"

	minMemory     = 16 << 20
	maxThreads    = 1 << 16
	maxPeriodDays = 366
)

var ofUsers = append(slices.Clone(quota.Rates), quota.Memory, quota.Threads)

// Procedures set quotas. An argument that is left out leaves its quota as it is.
func (m *Manager) Procedures() []procedure.Procedure {
	return []procedure.Procedure{
		m.setter("set_space_quota", "schema_name", quota.OfSchemas, (*catalog.Draft).SetSpaceQuotas),
		m.setter(setThrottleQuota, "user_name", ofUsers, (*catalog.Draft).SetThrottleQuotas),
	}
}

func (m *Manager) setter(name, subject string, kinds []quota.Kind, set func(*catalog.Draft, string, catalog.Quotas) error) procedure.Procedure {
	parameters := []string{subject}
	for _, kind := range kinds {
		parameters = append(parameters, string(kind))
	}
	return procedure.Procedure{Name: name, Parameters: catalog.TextFields(parameters...), Required: 1, Run: func(ctx context.Context, call procedure.Call) (_ [][]types.Value, err error) {
		changes := catalog.Quotas{}
		for i, kind := range kinds {
			if call.Args[i+1].IsNull() {
				continue
			}
			if changes[kind], err = parseLimit(kind, call.Text(i+1)); err != nil {
				return nil, err
			}
		}
		m.forgetUnlimited()
		_, err = m.catalog.Commit(ctx, func(d *catalog.Draft) error { return set(d, call.Text(0), changes) })
		return nil, err
	}}
}

// forgetUnlimited drops the buckets of rates that have been removed, or have gone with their user.
func (m *Manager) forgetUnlimited() {
	state := m.catalog.State()
	m.mu.Lock()
	defer m.mu.Unlock()
	maps.DeleteFunc(m.buckets, func(key bucketKey, b *bucket) bool { return state.ThrottleQuotas(key.user)[key.kind] != b.limit })
}

// parseLimit reads an amount or, for a rate, AMOUNT/PERIOD. 0 is no limit.
func parseLimit(kind quota.Kind, text string) (limit catalog.Limit, err error) {
	invalid := func(hint string, args ...any) (catalog.Limit, error) {
		return limit, sqlerr.New(sqlerr.InvalidParameterValue, "invalid value for %s: %.60q", kind, text).WithHint(hint, args...)
	}
	amount, period, hasPeriod := strings.Cut(text, "/")
	if kind.CountsBytes() {
		limit.Amount, err = bytesize.Parse(amount)
	} else {
		limit.Amount, err = strconv.ParseInt(strings.TrimSpace(amount), 10, 64)
	}
	switch isRate := slices.Contains(quota.Rates, kind); {
	case err != nil || limit.Amount < 0 || hasPeriod && !isRate:
		return invalid("Give a number, a size such as '10GiB', a rate such as '100/s' or '5MiB/10min', or 0 for no limit.")
	case limit.Amount == 0:
	case kind == quota.Memory && limit.Amount < minMemory:
		return invalid("It must be at least %s.", bytesize.Format(minMemory))
	case kind == quota.Threads && limit.Amount > maxThreads:
		return invalid("It can be at most %d.", maxThreads)
	case isRate:
		if limit.Period = parsePeriod(period); limit.Period == 0 {
			return invalid("A rate has a period of 1 ms to %d days, as in '100/s' or '5MiB/10min'.", maxPeriodDays)
		}
	}
	return limit, nil
}

// parsePeriod reads an interval, or a unit alone. It returns 0 for a bad one.
func parsePeriod(text string) time.Duration {
	if text = strings.TrimSpace(text); text == "" {
		return 0
	} else if text[0] > '9' {
		text = "1 " + text
	}
	span, err := types.Parse(types.Interval, text, nil)
	if err != nil {
		return 0
	}
	d := span.Duration()
	micros := float64(d.Days)*types.MicrosPerDay + float64(d.Micros)
	if d.Months != 0 || micros < 1000 || micros > maxPeriodDays*types.MicrosPerDay {
		return 0
	}
	return time.Duration(micros) * time.Microsecond
}

// Table is system.quotas: the use of every schema that the user may use, limited or not, and
// the user's own quotas; for a superuser, everyone's. held returns what users hold on each worker.
func (m *Manager) Table(user string, held func() []plan.Quota) catalog.Computed {
	fields := slices.Concat(catalog.TextFields("schema_name", "user_name", "quota"), catalog.Fields(types.Int64, "used", "allowed"),
		catalog.Fields(types.Float64, "period_ms"), catalog.Fields(types.Int64, "refusals"))
	orNull := func(n int64) types.Value {
		if n == 0 {
			return types.Null
		}
		return types.IntValue(n)
	}
	return catalog.Computed{Fields: fields, Rows: func(context.Context) (rows [][]types.Value, err error) {
		add := func(schema, user types.Value, kind quota.Kind, used int64, limit catalog.Limit, refusals types.Value) {
			period := types.Null
			if limit.Period != 0 {
				period = types.FloatValue(float64(limit.Period.Microseconds()) / 1000)
			}
			rows = append(rows, []types.Value{schema, user, types.StringValue(string(kind)), types.IntValue(used), orNull(limit.Amount), period, refusals})
		}
		state := m.catalog.State()
		rights := state.Policy().Rights(user)
		for schema := range state.Schemas() {
			if !state.MayUseSchema(rights, schema) {
				continue
			}
			use, limits := state.SpaceUse(schema), state.SpaceQuotas(schema)
			for _, kind := range quota.OfSchemas {
				add(types.StringValue(schema), types.Null, kind, use[kind], limits[kind], types.Null)
			}
		}
		holdings := held()
		for name, limits := range state.Throttled() {
			for _, kind := range ofUsers {
				if limit, limited := limits[kind]; limited && (rights.Superuser || name == user) {
					used, refusals := m.use(name, limits, kind, holdings)
					add(types.Null, types.StringValue(name), kind, used, limit, refusals)
				}
			}
		}
		return rows, nil
	}}
}

// use returns, for memory and threads, the most on any worker.
func (m *Manager) use(user string, limits catalog.Quotas, kind quota.Kind, holdings []plan.Quota) (used int64, refusals types.Value) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if b := m.bucket(user, limits, kind); b != nil {
		return b.used, types.IntValue(b.refused)
	}
	for _, h := range holdings {
		if h.User == user && kind == quota.Memory {
			used = max(used, h.Memory)
		} else if h.User == user {
			used = max(used, int64(h.Threads))
		}
	}
	return used, types.Null
}
