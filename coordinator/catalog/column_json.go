package catalog

import (
	"encoding/json"
	"fmt"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
)

// storedColumn is the JSON of a Column.
type storedColumn struct {
	ID plan.FieldID `json:"id"`
	storedField
	Declared string `json:"declared,omitempty"`
	NotNull  bool   `json:"not_null,omitempty"`
	Default  string `json:"default,omitempty"`
	// Absent is as types.AppendElement writes it, and is left out for NULL.
	Absent []byte `json:"absent,omitempty"`
}

// MarshalJSON implements json.Marshaler.
func (c Column) MarshalJSON() ([]byte, error) {
	stored := storedColumn{ID: c.ID, storedField: storeField(c.Field), Declared: c.Declared, NotNull: c.NotNull, Default: c.Default}
	if !c.Absent.IsNull() {
		stored.Absent = types.AppendElement(nil, c.Type, c.Absent)
	}
	return json.Marshal(stored)
}

// UnmarshalJSON implements json.Unmarshaler.
func (c *Column) UnmarshalJSON(encoded []byte) (err error) {
	var stored storedColumn
	if err := json.Unmarshal(encoded, &stored); err != nil {
		return err
	}
	*c = Column{ID: stored.ID, Absent: types.Null}
	c.NotNull, c.Declared, c.Default = stored.NotNull, stored.Declared, stored.Default
	if c.Field, err = stored.field(); err == nil && stored.Absent != nil {
		c.Absent, _, err = types.ReadElement(string(stored.Absent), c.Type)
	}
	return err
}

// storedField is the JSON of a types.Field.
type storedField struct {
	Name string `json:"name,omitempty"`
	// Type is the name of its kind.
	Type      string `json:"type"`
	Precision uint8  `json:"precision,omitempty"`
	Scale     uint8  `json:"scale,omitempty"`
	// Of holds an array's element, or a record's members.
	Of []storedField `json:"of,omitempty"`
}

func storeField(f types.Field) storedField {
	stored := storedField{Name: f.Name, Type: f.Type.Kind.String(), Precision: f.Type.Precision, Scale: f.Type.Scale}
	switch f.Type.Kind {
	case types.KindList:
		stored.Of = []storedField{storeField(types.Field{Type: f.Type.Elem()})}
	case types.KindStruct:
		for _, member := range f.Type.Fields() {
			stored.Of = append(stored.Of, storeField(member))
		}
	}
	return stored
}

func (s storedField) field() (f types.Field, err error) {
	members := make([]types.Field, len(s.Of))
	for i, member := range s.Of {
		if members[i], err = member.field(); err != nil {
			return f, err
		}
	}
	kind := types.KindBool
	for kind <= types.KindStruct && kind.String() != s.Type {
		kind++
	}
	switch f.Name = s.Name; {
	case kind == types.KindStruct:
		f.Type = types.Struct(members...)
	case kind == types.KindList && len(members) == 1:
		f.Type = types.List(members[0].Type)
	case kind == types.KindDecimal && s.Precision >= max(s.Scale, 1) && s.Precision <= types.MaxPrecision:
		f.Type = types.Decimal(int(s.Precision), int(s.Scale))
	case kind < types.KindList && kind != types.KindDecimal:
		f.Type = types.Type{Kind: kind}
	default:
		err = fmt.Errorf("the type %q of %q is not valid", s.Type, s.Name)
	}
	return f, err
}
