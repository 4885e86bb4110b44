package catalog

import (
	"iter"
	"maps"
	"strconv"
	"time"

	"github.com/querndb/quern/internal/bytesize"
	"github.com/querndb/quern/internal/quota"
)

// Quotas are those of a schema or of a user. Their JSON is a stored format.
type Quotas map[quota.Kind]Limit

// A Limit is an amount, and for a rate the period in which that may be used.
type Limit struct {
	Amount int64         `json:"amount"`
	Period time.Duration `json:"period,omitempty"`
}

// Format prints a limit of some kind for a message.
func (l Limit) Format(kind quota.Kind) string {
	text := strconv.FormatInt(l.Amount, 10)
	if kind.CountsBytes() {
		text = bytesize.Format(l.Amount)
	}
	if l.Period > 0 {
		text += " in " + l.Period.String()
	}
	return text
}

var (
	spaceQuotas    = Kind[Quotas]("space quota")    // by schema
	throttleQuotas = Kind[Quotas]("throttle quota") // by role, which owns it
)

// SpaceQuotas returns those of a schema, or nil.
func (s *State) SpaceQuotas(schema string) Quotas {
	quotas, _ := spaceQuotas.Get(s, schema)
	return quotas
}

// ThrottleQuotas returns those of a user, or nil.
func (s *State) ThrottleQuotas(user string) Quotas {
	quotas, _ := throttleQuotas.Get(s, user)
	return quotas
}

// Throttled yields the users that have quotas.
func (s *State) Throttled() iter.Seq2[string, Quotas] { return throttleQuotas.All(s) }

// SetSpaceQuotas changes some quotas of a schema. An amount of 0 removes one.
func (d *Draft) SetSpaceQuotas(schema string, changes Quotas) error {
	if !d.HasSchema(schema) {
		return noSchema(schema)
	}
	return d.setQuotas(spaceQuotas, schema, changes, Ties{Needs: []Dependency{{On: SchemaRef(schema), Bond: Follow}}})
}

// SetThrottleQuotas changes some quotas of a user. An amount of 0 removes one.
func (d *Draft) SetThrottleQuotas(user string, changes Quotas) error {
	if err := d.Policy().CheckRoles(user); err != nil {
		return err
	}
	return d.setQuotas(throttleQuotas, user, changes, Ties{Owner: user})
}

func (d *Draft) setQuotas(records Records[Quotas], name string, changes Quotas, ties Ties) error {
	old, _ := records.Get(d.State, name)
	quotas := Quotas{}
	maps.Copy(quotas, old)
	maps.Copy(quotas, changes)
	if maps.DeleteFunc(quotas, func(_ quota.Kind, l Limit) bool { return l.Amount == 0 }); len(quotas) == 0 {
		return records.Delete(d, name)
	}
	records.Put(d, name, quotas)
	return d.Tie(records.Ref(name), ties)
}

// SpaceUse returns what a schema's native tables have of each of its kinds of quota. A series is
// a column other than the table's time column. A hidden table counts only for its bytes.
func (s *State) SpaceUse(schema string) map[quota.Kind]int64 {
	var disk, count, series int64
	for _, ref := range s.tiedTo(SchemaRef(schema)) {
		if ref.Kind != tables.kind {
			continue
		}
		table, _ := tables.Get(s, ref.Name)
		if disk += s.Usage(table.ID).Bytes; table.Hidden {
			continue
		}
		count, series = count+1, series+int64(len(table.shown().Columns))
		if _, timed := table.Time(); timed {
			series--
		}
	}
	return map[quota.Kind]int64{quota.Disk: disk, quota.Tables: count, quota.Series: series}
}

func spaceExceeded(kind quota.Kind, schema string, limit Limit, needed int64) error {
	err := kind.Exceeded("schema %q may have %s, and this needs %s", schema, limit.Format(kind), Limit{Amount: needed}.Format(kind))
	if kind == quota.Disk {
		return err.WithHint("Deleted rows count until CALL compact has rewritten their table.")
	}
	return err
}

// CheckRoom refuses early a write to a schema that has used up its disk quota.
func (s *State) CheckRoom(schema string) error {
	if limit, limited := s.SpaceQuotas(schema)[quota.Disk]; limited {
		if used := s.SpaceUse(schema)[quota.Disk]; used >= limit.Amount {
			return spaceExceeded(quota.Disk, schema, limit, used+1)
		}
	}
	return nil
}

// checkSpace refuses a commit that takes a schema past a quota, or further past it. Rewrites
// are let through, since they are how room is won back.
func (d *Draft) checkSpace(before *State, writes []Write) error {
	limited := false
	for range spaceQuotas.All(before) {
		limited = true
		break
	}
	if !limited {
		return nil
	}
	rewritten := map[string]int64{} // by every schema that the commit touches
	for ref := range d.dirty {
		if table, _ := tables.Get(d.State, ref.Name); table != nil && (ref.Kind == tables.kind || ref.Kind == usages.kind) {
			rewritten[table.Schema] = 0
		}
	}
	for _, write := range writes {
		for _, change := range write.Tables {
			if change.Rewrite {
				rewritten[d.Table(change.Table.Native.ID).Schema] += max(change.Bytes, 0)
			}
		}
	}
	for schema, excused := range rewritten {
		limits := before.SpaceQuotas(schema)
		if limits == nil {
			continue
		}
		now := d.SpaceUse(schema)
		for _, kind := range quota.OfSchemas {
			if limit, limited := limits[kind]; !limited || now[kind] <= limit.Amount {
				continue
			}
			was := before.SpaceUse(schema)
			if was[quota.Disk] += excused; now[kind] > was[kind] {
				return spaceExceeded(kind, schema, limits[kind], now[kind])
			}
		}
	}
	return nil
}
